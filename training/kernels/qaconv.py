"""QAConv's correlation maxima as Triton kernels, which never store a correlation.

One direction, u[a, b, i] = max_j <A[a, i], B[b, j]>, is attention with a maximum in place of the
softmax. The other direction is the same with A and B swapped: multiplying twice spares a
reduction across warps. No kernel uses atomics, so gradients are the same in every run.
"""

# Triton reads annotations as its own types, so the kernels have none of Python's.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from reid_sdk.errors import ReidError

MOST_CHANNELS = 256  # a tile holds whole vectors, and must fit in shared memory
MOST_LOCATIONS = 2**15  # winners are kept as int16
MAPS_PER_PROGRAM = 8
OPTIONS = {"enable_fp_fusion": True}  # Triton 3.10 turns it off by default


def correlation_maxima(queries: Tensor, gallery: Tensor) -> tuple[Tensor, Tensor]:
    """From (Q, C, L) and (G, C, L) maps: u_i = max_j C_ij and v_j = max_i C_ij, each (Q, G, L)."""
    if queries.shape[1:] != gallery.shape[1:]:
        raise ValueError(f"maps of {queries.shape[1:]} and {gallery.shape[1:]} cannot be matched")
    _, channels, locations = queries.shape
    if channels > MOST_CHANNELS or locations > MOST_LOCATIONS:
        raise ReidError(
            f"the fused kernel takes up to {MOST_CHANNELS} channels and {MOST_LOCATIONS} "
            f"locations, not {channels} and {locations}: use the plain one"
        )
    if queries.is_cuda and torch.cuda.get_device_capability(queries.device) < (8, 0):
        raise ReidError("the fused kernel needs an Ampere GPU or later: use the plain one")
    device = queries.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else queries.dtype
    a = queries.to(dtype).mT.contiguous()  # (Q, L, C)
    if gallery is queries:
        u = _RowMaxima.apply(a, a)
        return u, u.transpose(0, 1)
    b = gallery.to(dtype).mT.contiguous()
    return _RowMaxima.apply(a, b), _RowMaxima.apply(b, a).transpose(0, 1)


def tile_sizes(locations: int, channels: int, dtype: torch.dtype) -> dict[str, int]:
    """The kernels' constants. A tile of A takes at most 32 KiB, to fit in shared memory."""
    width = max(16, triton.next_power_of_2(channels))
    rows = min(128, 2**15 // (width * dtype.itemsize))
    return {"L": locations, "C": channels, "WIDTH": width, "ROWS": rows, "COLUMNS": rows // 2}


class _RowMaxima(torch.autograd.Function):
    """(A, L, C) and (B, L, C) to (A, B, L)."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        sizes, track = tile_sizes(a.shape[1], a.shape[2], a.dtype), any(ctx.needs_input_grad)
        maxima = a.new_empty(len(a), len(b), sizes["L"])
        winners = a.new_empty(maxima.shape if track else 1, dtype=torch.int16)
        tiles = triton.cdiv(len(a) * sizes["L"], sizes["ROWS"])
        with torch.cuda.device_of(a):
            maxima_kernel[(tiles * triton.cdiv(len(b), MAPS_PER_PROGRAM),)](
                a, b, maxima, winners, len(a), len(b), MAPS_PER_PROGRAM, track, **sizes, **OPTIONS
            )
        ctx.save_for_backward(a, b, winners)
        return maxima

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, Tensor]:
        a, b, winners = ctx.saved_tensors
        sizes = tile_sizes(a.shape[1], a.shape[2], a.dtype)
        to_a, to_b = torch.empty_like(a), torch.empty_like(b)
        shared = (slopes.contiguous(), winners, len(a), len(b))
        with torch.cuda.device_of(a):
            tiles = triton.cdiv(len(a) * sizes["L"], sizes["COLUMNS"])
            gather_kernel[(tiles,)](b, to_a, *shared, **sizes, **OPTIONS)
            tiles = triton.cdiv(sizes["L"], sizes["COLUMNS"])
            scatter_kernel[(len(b), tiles)](a, to_b, *shared, **sizes, **OPTIONS)
        return to_a, to_b


# fmt: off
@triton.jit
def maxima_kernel(
    a, b, maxima, winners, count_a, count_b, MAPS: tl.constexpr, TRACK: tl.constexpr,
    L: tl.constexpr, C: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """Each program holds ROWS locations of A, and passes MAPS maps of B by them."""
    tiles = tl.cdiv(count_a * L, ROWS)
    rows = (tl.program_id(0) % tiles) * ROWS + tl.arange(0, ROWS)
    first = (tl.program_id(0) // tiles) * MAPS
    real = rows < count_a * L
    held = _vectors(a, rows, real, C, WIDTH)
    for other in range(first, tl.minimum(first + MAPS, count_b)):
        best = tl.full((ROWS,), float("-inf"), tl.float32)
        winner = tl.zeros((ROWS,), tl.int32)
        for start in range(0, L, COLUMNS):
            columns = start + tl.arange(0, COLUMNS)
            passing = _vectors(b, other * L + columns, columns < L, C, WIDTH)
            tile = tl.dot(held, tl.trans(passing), input_precision="ieee")
            if L % COLUMNS:
                tile = tl.where(columns[None, :] < L, tile, float("-inf"))
            if TRACK:
                top, at = tl.max(tile, 1, return_indices=True)
                winner = tl.where(top > best, start + at, winner)
            else:
                top = tl.max(tile, 1)
            best = tl.maximum(best, top, propagate_nan=tl.PropagateNan.ALL)
        places = _places(rows, other, count_b, L)
        tl.store(maxima + places, best, real)
        if TRACK:
            tl.store(winners + places, winner, real)


@triton.jit
def gather_kernel(
    b, to_a, slopes, winners, count_a, count_b,
    L: tl.constexpr, C: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """dA[a, i] = sum over b of slope[a, b, i] * B[b, winner[a, b, i]]."""
    rows = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    real = rows < count_a * L
    total = tl.zeros((COLUMNS, WIDTH), tl.float32)
    for other in range(count_b):
        places = _places(rows, other, count_b, L)
        slope = tl.load(slopes + places, real, 0).to(tl.float32)
        winner = tl.load(winners + places, real, 0).to(tl.int32)
        total += slope[:, None] * _vectors(b, other * L + winner, real, C, WIDTH).to(tl.float32)
    _store_vectors(to_a, rows, real, total, C, WIDTH)


@triton.jit
def scatter_kernel(
    a, to_b, slopes, winners, count_a, count_b,
    L: tl.constexpr, C: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """dB[b, j] = sum of slope[a, b, i] * A[a, i] where j won, as a product with a one-hot tile."""
    own = tl.program_id(0)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((COLUMNS, WIDTH), tl.float32)
    for start in range(0, count_a * L, COLUMNS):
        rows = start + tl.arange(0, COLUMNS)
        real = rows < count_a * L
        places = _places(rows, own, count_b, L)
        slope = tl.load(slopes + places, real, 0)
        won = tl.load(winners + places, real, 0)[None, :] == columns[:, None]
        chosen = tl.where(won, slope[None, :], 0).to(slope.dtype)
        total = tl.dot(chosen, _vectors(a, rows, real, C, WIDTH), total, input_precision="ieee")
    _store_vectors(to_b, own * L + columns, columns < L, total, C, WIDTH)
# fmt: on


@triton.jit
def _places(rows, other, count_b, L: tl.constexpr):
    """Where [a, other, i] lies in an (A, B, L) tensor, for rows numbered a * L + i."""
    return ((rows // L).to(tl.int64) * count_b + other) * L + rows % L


@triton.jit
def _vectors(maps, rows, real, C: tl.constexpr, WIDTH: tl.constexpr):
    channels = tl.arange(0, WIDTH)[None, :]
    return tl.load(
        maps + rows.to(tl.int64)[:, None] * C + channels, real[:, None] & (channels < C), 0
    )


@triton.jit
def _store_vectors(maps, rows, real, values, C: tl.constexpr, WIDTH: tl.constexpr):
    channels = tl.arange(0, WIDTH)[None, :]
    inside = real[:, None] & (channels < C)
    tl.store(maps + rows.to(tl.int64)[:, None] * C + channels, values, inside)

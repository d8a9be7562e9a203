"""QAConv's folded matcher, scored in tiles that stay in the processor's cache."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from reid_sdk.model.manifest import Matcher

TILE_BYTES = 3 * 2**18
QUERIES_AT_ONCE = 32

_SCORING = threading.Lock()  # one call takes every core, and restores the limit that it found


class Correspondence(NamedTuple):
    query: tuple[int, int]  # row and column of the feature map
    entry: tuple[int, int]
    cosine: float


def qaconv_scores(matcher: Matcher, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """(Q, G) scores of (Q, C, H, W) against (G, C, H, W) feature maps, in a few MB a core."""
    weights = np.array(matcher.weights, np.float32)
    channels, locations = matcher.shape[0], len(weights)
    queries, gallery = (maps.reshape(-1, channels, locations) for maps in (queries, gallery))
    scores = np.empty((len(queries), len(gallery)), np.float32)
    size = max(1, TILE_BYTES // (4 * locations * max(channels, locations)))
    tiles = [slice(start, start + size) for start in range(0, len(gallery), size)]

    def fill(share: list[slice]) -> None:
        for first in range(0, len(queries), QUERIES_AT_ONCE):
            rows = slice(first, first + QUERIES_AT_ONCE)
            block = _widen(queries[rows])
            for tile in share:
                scores[rows, tile] = _score_tile(block, gallery[tile], weights) + matcher.bias

    # BLAS's own threads would meet after every tile, and crawl when other work holds a core.
    with _SCORING, _blas().limit(limits=1) as limit:
        cores = max(1, min(len(tiles), limit.get_original_num_threads().get("blas") or 1))
        with ThreadPoolExecutor(cores, "reid-qaconv") as pool:
            others = [pool.submit(fill, tiles[at::cores]) for at in range(1, cores)]
            fill(tiles[::cores])
            for other in others:
                other.result()
    return scores


def correspondences(
    query: np.ndarray, entry: np.ndarray, others: Sequence[np.ndarray]
) -> list[Correspondence]:
    """The locations of two (C, H, W) maps that are each other's best match.

    Those come first whose cosine most exceeds their usual one with `others`. By cosine alone
    the background would lead, since it matches everyone.
    """
    channels, _, width = query.shape
    a, b, *rest = (_widen(side.reshape(channels, -1)) for side in (query, entry, *others))
    correlation = a.T @ b
    usual = np.median([(a.T @ other).max(axis=1) for other in rest], axis=0)
    forth, back = correlation.argmax(axis=1).tolist(), correlation.argmax(axis=0)
    return [
        Correspondence(divmod(i, width), divmod(forth[i], width), float(correlation[i, forth[i]]))
        for i in np.argsort(usual - correlation.max(axis=1)).tolist()
        if back[forth[i]] == i
    ]


def _score_tile(queries: np.ndarray, entries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(Q, T) of w · (u + v), from (Q, C, L) and (T, C, L)."""
    count, channels, locations = entries.shape
    tile = _widen(entries.transpose(1, 0, 2)).reshape(channels, -1)
    correlation = np.empty((locations, count * locations), np.float32)
    runs = np.arange(0, correlation.size, locations)
    scores = np.empty((len(queries), count), np.float32)
    for row, query in enumerate(queries):
        np.matmul(query.T, tile, out=correlation)
        u = np.maximum.reduceat(correlation.ravel(), runs)  # on short runs, much faster than `max`
        v = correlation.max(axis=0)
        scores[row] = weights @ u.reshape(locations, count) + v.reshape(count, locations) @ weights
    return scores


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _widen(maps: np.ndarray) -> np.ndarray:
    """Contiguous FP32. NumPy's own cast from FP16 would take a quarter of a search's time."""
    if maps.dtype != np.float16:
        return np.ascontiguousarray(maps, np.float32)
    bits = maps.view(np.int16).astype(np.int32, order="C")
    bits <<= 13  # the fraction and the exponent move into place
    bits &= ~0x70000000  # of the sign's four copies, the top one stays
    values = bits.view(np.float32)
    values *= 2.0 ** (127 - 15)  # the two formats' exponent biases
    return values

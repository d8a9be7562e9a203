"""Remapping a ResNet's weights onto a deeper or narrower one, so that training carries on."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional


def remap_weights(
    weights: dict[str, Tensor], own: dict[str, Tensor], prefix: str
) -> dict[str, Tensor]:
    """`weights` cut to fit `own`, and with its new blocks. `prefix` names the ResNet in both."""
    result = {key: value for key, value in own.items() if key.startswith(f"{prefix}deep")} | weights
    if (stem := f"{prefix}conv1.weight") in weights:
        result[stem] = _folded(weights[stem].float(), own[stem].shape[-1])
    for key in weights.keys() & own.keys():
        if key.startswith(f"{prefix}layer1.") and key.endswith(".conv1.weight"):
            result |= _narrowed(weights, key.removesuffix("conv1.weight"), len(own[key]))
    return result


def narrow_stem(
    weights: dict[str, Tensor], own: dict[str, Tensor], prefix: str
) -> dict[str, Tensor]:
    """Keep as many of the stem's channels as `own` has: those that its norm scales up most."""
    scales = weights.get(key := f"{prefix}bn1.weight")
    if scales is None or len(scales) <= len(own[key]):
        return weights
    kept, result = scales.abs().argsort(descending=True)[: len(own[key])], dict(weights)
    for key in weights.keys() & own.keys():
        for axis, sides in enumerate(zip(weights[key].shape, own[key].shape, strict=True)):
            if sides == (len(scales), len(kept)):
                result[key] = result[key].index_select(axis, kept)
    return result


def _folded(kernels: Tensor, side: int) -> Tensor:
    """Outer taps move in to the new edge, so that a flat colour gives what it did."""
    taps = torch.arange(kernels.shape[-1])
    fold = functional.one_hot((taps - (len(taps) - side) // 2).clamp(0, side - 1), side).float()
    return fold.T @ kernels @ fold


def _narrowed(weights: dict[str, Tensor], block: str, width: int) -> dict[str, Tensor]:
    """Keep the inner channels that add most to the block's output."""
    second = weights[f"{block}conv2.weight"]
    shares = weights[f"{block}bn1.weight"].abs() * second.transpose(0, 1).flatten(1).norm(dim=1)
    kept = shares.argsort(descending=True)[:width]
    inner = [key for key in weights if key.startswith((f"{block}conv1.", f"{block}bn1."))]
    narrow = {key: weights[key][kept] for key in inner if weights[key].ndim}
    return narrow | {f"{block}conv2.weight": second[:, kept]}

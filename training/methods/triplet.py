"""Graph Sampling (Liao and Shao, CVPR 2022): a batch-hard triplet on nearest identities."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from reid_sdk.errors import DeviceError
from training.compute.encoder import Embeddings
from training.methods.base import Method, RunContext
from training.methods.samplers import Sampling
from training.networks.qaconv import QAConvMatcher

KERNELS = {"plain": "training.kernels.plain", "triton": "training.kernels.qaconv"}
CORRELATIONS_AT_ONCE = {"cpu": 2**20, "cuda": 2**28}  # a processor's cache; 1 GB at most

Maxima = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class TripletSettings(Sampling):
    kind: Literal["triplet"] = "triplet"
    margin: PositiveFloat = 16.0
    scale: PositiveFloat = 32.0  # of the cosine, for a network with no matcher
    mining: Literal["hardest", "all"] = "hardest"
    kernel: Literal["plain", "triton"] = "plain"

    def build(self, context: RunContext) -> Method:
        return Triplet(self, context)


class Triplet(Method):
    """Scores pairs with the network's matcher, or by cosine if it has none."""

    def __init__(self, settings: TripletSettings, context: RunContext) -> None:
        super().__init__(context)
        self.settings, encoder = settings, context.encoder
        self._maxima = _load_kernel(settings.kernel, encoder.dist.device)
        self._dtype = encoder.dtype if encoder.dist.device.type == "cuda" else torch.float32

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        context = self.context
        return self.settings.sample(context.people.rows, context.encoder, self.similarity, rng)

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        labels = self.context.tensor(self.context.people.labels[rows])
        scores, margin = self.similarity(features, features), self.settings.margin
        positive, negative = hardest(scores, labels)
        hinges = (margin - positive + negative).relu()
        every = self.settings.mining == "all"
        return {
            "loss": batch_all(scores, labels, margin) if every else hinges.mean(),
            "active": (hinges > 0).float().mean(),
            "accuracy": (positive > negative).float().mean(),
        }

    def similarity(self, queries: Embeddings, gallery: Embeddings) -> Tensor:
        if queries.maps is None or gallery.maps is None:
            return self.settings.scale * super().similarity(queries, gallery)
        matcher = self.context.encoder.network.get_submodule("matcher")
        assert isinstance(matcher, QAConvMatcher)
        if matcher.training:  # its BatchNorms take their statistics from all pairs at once
            return matcher(*self._maxima_of(queries.maps, gallery.maps))
        return match_in_tiles(matcher, self._maxima_of, queries.maps, gallery.maps)

    def _maxima_of(self, queries: Tensor, gallery: Tensor) -> tuple[Tensor, Tensor]:
        a = queries.flatten(2).to(self._dtype)
        b = a if gallery is queries else gallery.flatten(2).to(self._dtype)
        return self._maxima(a, b)


def match_in_tiles(
    matcher: QAConvMatcher, maxima: Maxima, queries: Tensor, gallery: Tensor
) -> Tensor:
    """(Q, G) scores of two sets of maps, in bounded memory."""
    queries, gallery = queries.flatten(2), gallery.flatten(2)
    pairs = CORRELATIONS_AT_ONCE[queries.device.type] // len(matcher.weight) ** 2
    side = max(1, int(pairs**0.5))
    scores = matcher.weight.new_empty(len(queries), len(gallery))
    for q in (slice(at, at + side) for at in range(0, len(queries), side)):
        for g in (slice(at, at + side) for at in range(0, len(gallery), side)):
            scores[q, g] = matcher(*maxima(queries[q], gallery[g]))
    return scores


def hardest(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each anchor a: min_p S(a, p), and max_n S(a, n).

    An anchor is not its own positive: a matcher need not score that pair highest.
    """
    same = labels[:, None] == labels
    return (
        scores.masked_fill((~same).fill_diagonal_(True), torch.inf).amin(dim=1),
        scores.masked_fill(same, -torch.inf).amax(dim=1),
    )


def batch_all(scores: Tensor, labels: Tensor, margin: float) -> Tensor:
    """max(0, margin - S(a, p) + S(a, n)), averaged over the triplets where it is above zero."""
    same = labels[:, None] == labels
    triplets = same.clone().fill_diagonal_(False)[:, :, None] & ~same[:, None]
    hinges = (margin - scores[:, :, None] + scores[:, None]).relu() * triplets
    return hinges.sum() / hinges.count_nonzero().clamp(min=1)


def _load_kernel(name: str, device: torch.device) -> Maxima:
    if name == "triton" and device.type != "cuda":
        raise DeviceError("the triton kernel needs a GPU: set method.kernel=plain")
    return import_module(KERNELS[name]).correlation_maxima

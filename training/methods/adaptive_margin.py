"""Deep ranking by large adaptive margin learning (Pattern Recognition, 2018)."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from training.compute.encoder import Embeddings
from training.data.pairs import CrossCameraPairs
from training.methods.base import Method, RunContext
from training.methods.samplers import Sampling
from training.networks.base import EmbeddingNet
from training.networks.four_branch import FourBranchNet


class AdaptiveMarginSettings(Sampling):
    kind: Literal["adaptive-margin"] = "adaptive-margin"
    feed: Literal["anchors", "pairs", "sampler"] = "anchors"
    sampler: Literal["graph", "pk"] = "pk"
    anchors: PositiveInt = 16  # in a batch; or its positive pairs, and as many negative ones
    positives: PositiveInt = 3  # of each anchor
    negatives: PositiveInt = 4
    mu: PositiveFloat = 8.0
    gamma: PositiveFloat = 2.1
    batch_means: bool = False  # s and d of the whole batch; ready-made pairs always use them
    fixed: tuple[NonNegativeFloat, PositiveFloat] | None = None  # M_p and M_n, for the baseline
    unit_length: bool = True  # or else distances are taken before the network's last scaling
    regulariser: NonNegativeFloat = 1e-4  # lambda

    def build(self, context: RunContext) -> Method:
        return AdaptiveMargin(self, context)


class AdaptiveMargin(Method):
    def __init__(self, settings: AdaptiveMarginSettings, context: RunContext) -> None:
        super().__init__(context)
        self.settings, self.pairs = settings, CrossCameraPairs(context.people)

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings, people = self.settings, self.context.people
        if settings.feed == "sampler":
            return settings.sample(people.rows, self.context.encoder, self.similarity, rng)
        return [self._draw(rng) for _ in range(settings.steps_for(len(people)))]

    def encode(self, images: Tensor, rows: np.ndarray) -> Embeddings:
        if self.settings.unit_length:
            return super().encode(images, rows)
        network = self.context.encoder.network
        assert isinstance(network, EmbeddingNet)
        # The other networks end in a BatchNorm, which holds the mean squared length at this.
        squared_length = 1 if isinstance(network, FourBranchNet) else self.context.dimension
        return Embeddings(network.features(images).float() / squared_length**0.5)

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        settings = self.settings
        distances = squared_distances(features.vectors)
        positive, negative = map(self.context.tensor, self._chosen(rows))
        each = not settings.batch_means and settings.feed != "pairs"
        s, d = (mean_of(distances.detach(), pairs, each=each) for pairs in (positive, negative))
        m_p, m_n = adaptive_margins(s, d, settings.mu, settings.gamma)
        if settings.fixed:
            m_p, m_n = (torch.full_like(s, margin) for margin in settings.fixed)
        hinges = margin_loss(distances, positive, negative, m_p, m_n)
        squares = sum(p.square().sum() for p in self.context.encoder.network.parameters())
        return {
            "loss": hinges + settings.regulariser * squares,
            "hinges": hinges,
            "positive_margin": mean_of(m_p, positive),
            "negative_margin": mean_of(m_n, negative),
            "positive_distance": mean_of(distances, positive),
            "negative_distance": mean_of(distances, negative),
        }

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        """Groups of one size, end to end. Each is an anchor and then its partners."""
        settings, pairs = self.settings, self.pairs
        anchors = rng.choice(pairs.anchors, settings.anchors)
        if settings.feed == "pairs":
            others = rng.choice(pairs.anchors, settings.anchors)
            alike = np.column_stack([anchors, pairs.positives(anchors, 1, rng)])
            unlike = np.column_stack([others, pairs.negatives(others, 1, rng)])
            return np.vstack([alike, unlike]).ravel()
        positives = pairs.positives(anchors, settings.positives, rng)
        negatives = pairs.negatives(anchors, settings.negatives, rng)
        return np.column_stack([anchors, positives, negatives]).ravel()

    def _chosen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positive and the negative pairs that count, as masks with the anchor in the row."""
        settings = self.settings
        positive, negative = self.pairs.among(rows)
        if settings.feed == "sampler":
            return positive, negative
        group = 2 if settings.feed == "pairs" else 1 + settings.positives + settings.negatives
        places = np.arange(len(rows))
        drawn = places[:, None] == places - places % group
        return positive & drawn, negative & drawn


def squared_distances(vectors: Tensor) -> Tensor:
    squares = vectors.square().sum(dim=1)
    return squares[:, None] + squares - 2 * vectors @ vectors.T


def adaptive_margins(s: Tensor, d: Tensor, mu: float, gamma: float) -> tuple[Tensor, Tensor]:
    """M_p and M_n, from the mean distances s of positive pairs and d of negative ones."""
    return (1 - torch.exp(-mu * d)) / mu, functional.softplus(gamma * s) / gamma


def margin_loss(
    distances: Tensor, positive: Tensor, negative: Tensor, m_p: Tensor, m_n: Tensor
) -> Tensor:
    """mean_pos max(0, D - M_p) + mean_neg max(0, M_n - D)."""
    return mean_of((distances - m_p).relu(), positive) + mean_of((m_n - distances).relu(), negative)


def mean_of(values: Tensor, pairs: Tensor, *, each: bool = False) -> Tensor:
    """The mean over a mask of pairs. With `each`, an (N, 1) column: one for each anchor.

    An anchor with no such pair takes the batch's mean.
    """
    totals, counts = (values * pairs).sum(dim=1, keepdim=True), pairs.sum(dim=1, keepdim=True)
    whole = totals.sum() / counts.sum().clamp(min=1)
    return torch.where(counts > 0, totals / counts.clamp(min=1), whole) if each else whole

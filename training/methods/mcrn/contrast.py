"""MCRN's loss: InfoNCE of each query against the memory, with synthetic hard negatives."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, field_validator
from torch import Tensor
from torch.nn import functional

from training.data.transfer import send
from training.settings import Settings


class Contrast(Settings):
    temperature: PositiveFloat = 0.05
    positive: Literal["middle", "most", "least"] = "middle"
    negatives: Literal["mean", "all"] = "mean"
    scope: Literal["dscl", "ucl"] = "dscl"
    synthesis: Literal["soni", "qnni", "rnni", "none"] = "soni"
    hard_share: float = Field(0.03, gt=0, le=1)  # G, as a share of the clusters
    beta: tuple[float, float] = (0.2, 0.5)

    @field_validator("beta")
    @classmethod
    def _check_range(cls, beta: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= beta[0] <= beta[1] <= 1:
            raise ValueError("give the low end and then the high one, from 0 to 1")
        return beta

    def losses(
        self,
        queries: Tensor,
        labels: Tensor,
        centroids: Tensor,
        domain: range,
        rng: np.random.Generator | None,
    ) -> Tensor:
        """One for each query. All are of one domain, whose classes are `domain`.

        Synthetic negatives are drawn from `rng`, which the source's queries go without.
        """
        classes = domain if self.scope == "dscl" else range(len(centroids))
        contrasted = centroids[classes.start : classes.stop]  # (classes, K, D)
        if self.negatives == "mean":
            contrasted = functional.normalize(contrasted.mean(dim=1, keepdim=True), dim=2)
        owners = torch.arange(classes.start, classes.stop, device=labels.device)
        own = labels[:, None] == owners.repeat_interleave(contrasted.shape[1])
        bank = contrasted.flatten(0, 1).clone()  # the memory changes before the backward pass
        negative = (queries @ bank.T).masked_fill(own, -torch.inf)

        count = min(max(2, round(self.hard_share * len(domain))), len(bank) - contrasted.shape[1])
        if rng is not None and self.synthesis != "none" and count >= 2:
            hard = bank[negative.topk(count).indices]
            synthetic = self.synthesise(queries.detach(), hard, rng)
            negative = torch.cat([negative, _dots(queries, synthetic)], dim=1)

        ranked = _dots(queries, centroids[labels]).sort(dim=1, descending=True).values
        place = {"most": 0, "middle": (ranked.shape[1] - 1) // 2, "least": -1}[self.positive]
        logits = torch.cat([ranked[:, place, None], negative], dim=1) / self.temperature
        return logits.logsumexp(dim=1) - logits[:, 0]

    def synthesise(self, queries: Tensor, hard: Tensor, rng: np.random.Generator) -> Tensor:
        """unit(beta h + (1 - beta) h'), from each query's G nearest negatives (N, G, D) in order.

        Left short, a mix would score between its parents, and never be the harder negative.
        """
        shape, count = (*hard.shape[:2], 1), hard.shape[1]
        beta = send(rng.uniform(*self.beta, shape), hard.device).to(hard)
        if self.synthesis == "qnni":
            first, second = queries[:, None], hard[:, :1]
        elif self.synthesis == "rnni":
            one = rng.integers(count, size=shape)
            other = (one + rng.integers(1, count, size=shape)) % count
            first, second = (hard.take_along_dim(send(at, hard.device), 1) for at in (one, other))
        else:
            alike = hard @ hard.mT
            alike.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
            first, second = hard, hard.take_along_dim(alike.argmax(dim=2, keepdim=True), dim=1)
        return functional.normalize(beta * first + (1 - beta) * second, dim=2)


def _dots(queries: Tensor, others: Tensor) -> Tensor:
    """Each of (N, D) with its own M of (N, M, D)."""
    return torch.einsum("nd,nmd->nm", queries, others)

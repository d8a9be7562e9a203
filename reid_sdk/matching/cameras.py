"""Camera normalisation: each camera adds its own bias to embeddings, and this takes it out.

After Song, Park and Lee, "Exploring the Camera Bias of Person Re-identification", ICLR 2025.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_sdk.matching.nearest import unit

SAMPLE = 512  # entries of a camera that its statistics come from
ALIKE = 0.5  # of the way from strangers' cosine to 1: from there, two entries count as one person
FEWEST_PEOPLE = 10
PRIOR_PEOPLE = 10


@dataclass(frozen=True)
class CameraBias:
    mean: np.ndarray
    spread: np.ndarray

    def remove(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.mean) / self.spread)


def alike(cosines: np.ndarray, strangers: float | None = None) -> np.ndarray:
    """Which pairs may be one person. By default, `strangers` is their median cosine."""
    level = max(0.0, float(np.median(cosines)) if strangers is None else strangers)
    return cosines >= min(level + ALIKE * (1 - level), 1 - 1e-4)


def fit_bias(
    vectors: np.ndarray, people: Sequence[int | None], strangers: float | None = None
) -> CameraBias | None:
    """None for a camera that has seen too few people: its mean would be those people's looks.

    Each person counts once, however many entries they have, and few people count for little.
    """
    ids = np.array([person or 0 for person in people])
    same = (ids[:, None] == ids) & (ids > 0)
    weights = 1 / (same | alike(vectors @ vectors.T, strangers)).sum(axis=1)
    seen = weights.sum()
    if seen < FEWEST_PEOPLE:
        return None
    trust = seen / (seen + PRIOR_PEOPLE)
    mean = np.average(vectors, axis=0, weights=weights)
    variance = np.average((vectors - mean) ** 2, axis=0, weights=weights)
    spread = np.sqrt(trust * variance + (1 - trust) * variance.mean())
    return CameraBias((trust * mean).astype(np.float32), spread.astype(np.float32))

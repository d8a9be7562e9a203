"""Embeddings as one site sees them: less its mean, and damped along a few axes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from reid_sdk.matching.nearest import unit

MOST_AXES = 48
WITHIN_RIDGE = 1.0  # in mean variances of an axis
BETWEEN_RIDGE = 0.8  # in mean squared distances of a person from the site's mean


class SiteSpace(NamedTuple):
    mean: np.ndarray  # (D,)
    axes: np.ndarray  # (R, D), orthogonal; a squared length is the share of that axis to remove

    @classmethod
    def within_people(cls, vectors: np.ndarray, people: np.ndarray) -> SiteSpace:
        """Damps the ways in which one person varies (within-class covariance normalisation).

        The mean of a few people is partly their own looks. The site's share of it is what pairs of
        them have in common, over its squared length.
        """
        means = np.array([vectors[people == one].mean(axis=0) for one in range(people.max() + 1)])
        residuals = vectors - means[people]
        ridge = WITHIN_RIDGE * np.square(residuals).sum() / min(residuals.shape)
        mean, count = means.mean(axis=0), len(means)
        common = (count * mean @ mean - np.square(means).sum() / count) / max(1, count - 1)
        return cls(mean * float(max(0, common) / (mean @ mean + 1e-12)), _damping(residuals, ridge))

    @classmethod
    def between_people(cls, means: np.ndarray) -> SiteSpace:
        """Damps what some of these people share, which leaves what sets each one apart."""
        deviations = means - means.mean(axis=0)
        ridge = BETWEEN_RIDGE * np.square(deviations).sum() / len(means)
        return cls(means.mean(axis=0), _damping(deviations, ridge))

    def project(self, means: np.ndarray) -> np.ndarray:
        """Unit vectors, from embeddings or from means of them that have not been rescaled."""
        centred = means - self.mean
        return unit(centred - centred @ self.axes.T @ self.axes)

    def agreement(self, mean: np.ndarray) -> float:
        """The length that a mean of embeddings would have, had each been centred first."""
        shared, scatter = np.square(mean - self.mean).sum(), max(0, 1 - mean @ mean)
        return float(np.sqrt(shared / max(shared + scatter, 1e-12)))


def _damping(deviations: np.ndarray, ridge: float) -> np.ndarray:
    """Axes A for which I - AᵀA is (scatter + ridge) ^ -1/2, up to scale and but for minor axes."""
    _, lengths, axes = np.linalg.svd(deviations, full_matrices=False)
    variances = lengths**2 + max(ridge, 1e-6)
    rest = variances[MOST_AXES] if len(variances) > MOST_AXES else max(ridge, 1e-6)
    removed = 1 - np.sqrt(rest / variances[:MOST_AXES])
    return (np.sqrt(removed)[:, None] * axes[:MOST_AXES]).astype(np.float32)

"""Whitening embeddings: by their total covariance, or by that within classes (WCCN)."""

from __future__ import annotations

import numpy as np

from training.compute.encoder import Encoder
from training.networks.base import ProjectionNet
from training.postprocess.projection import effective_projection, pooled_sample, set_projection

CAMERAS, SHRINKAGE = 10.0, 2.0  # chosen on WARD and VIPeR


def whiten_projection(network: ProjectionNet, encoder: Encoder, count: int, ridge: float) -> None:
    """Multiply by (covariance + ridge * mean variance * I) ^ -1/2, over the first pictures.

    A few directions, such as a shirt's colour, hold much of the variance. Shrinking them lowers
    the scores of similar impostors, and so the identification threshold.
    """
    _, features = pooled_sample(network, encoder, count)
    projection = effective_projection(network)
    covariance = np.cov(features @ projection, rowvar=False)
    whitening = inverse_root(covariance, ridge * np.trace(covariance) / len(covariance))
    set_projection(network, projection @ whitening, features)


def wccn(vectors: np.ndarray, labels: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """(CAMERAS * between cameras + within classes + SHRINKAGE * mean variance * I) ^ -1/2.

    A label of -1 is no class.
    """
    total, known = within_class_covariance(vectors, np.zeros(len(vectors))), labels >= 0
    count, within = np.count_nonzero(known), within_class_covariance(vectors[known], labels[known])
    within = within * count / max(1, count - len(set(labels[known])))
    nuisance = CAMERAS * (total - within_class_covariance(vectors, cameras)) + within
    return inverse_root(nuisance, SHRINKAGE * np.trace(total) / len(total))


def within_class_covariance(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    centred = features.copy()
    for group in np.unique(groups):
        centred[groups == group] -= features[groups == group].mean(axis=0)
    return (centred.T @ centred).astype(np.float64) / len(centred)


def inverse_root(covariance: np.ndarray, ridge: float) -> np.ndarray:
    """(covariance + ridge * I) ^ -1/2."""
    values, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(values + ridge) @ axes.T

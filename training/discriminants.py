"""A closed-form refit of the last layer, which finds people that training never saw more often.

The trained projection keeps what tells the training people apart, and little else. Fisher's
discriminants of the features before it keep more, and the two together beat either.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import linalg, stats

from training.data.sets import People
from training.encoder import Encoder
from training.networks.base import Projecting
from training.projection import effective_projection, pooled_sample, set_projection

MOST_PICTURES = 50_000
# Chosen on validation people, WARD and VIPeR.
SHRINKAGE, EMPHASIS, WEIGHT = 0.7, 0.25, 1.3


@torch.no_grad()
def refit_projection(network: Projecting, encoder: Encoder, people: People) -> None:
    rows, features = pooled_sample(network, encoder, len(people.labels), MOST_PICTURES)
    trained = effective_projection(network)
    labels = people.labels[rows]
    projection = blend(trained, *scatters(features, labels, people.sets[labels]))
    # A turn changes no cosine. It evens out the values' spreads, as BatchNorm would force if
    # training went on, and as 8-bit codes want.
    projection = projection @ stats.ortho_group.rvs(projection.shape[1], random_state=0)
    set_projection(network, projection, features)


def scatters(
    features: np.ndarray, people: np.ndarray, sets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance within each set, and within each person."""
    return within(features, sets), within(features, people)


def within(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    centred = features.copy()
    for group in np.unique(groups):
        centred[groups == group] -= features[groups == group].mean(axis=0)
    return (centred.T @ centred).astype(np.float64) / len(centred)


def blend(trained: np.ndarray, total: np.ndarray, personal: np.ndarray) -> np.ndarray:
    """(F, D): the principal components of `trained` and the discriminants, side by side."""
    size, dimension = trained.shape
    ridge = (SHRINKAGE * np.trace(personal) / size + 1e-9) * np.eye(size)
    leading = [max(0, size - dimension // 2 - 1), size - 1]
    ratios, directions = linalg.eigh(total, personal + ridge, subset_by_index=leading)
    discriminants = directions * ratios.clip(0) ** EMPHASIS

    def unit_variance(projection: np.ndarray) -> np.ndarray:
        return projection / np.sqrt(np.trace(projection.T @ total @ projection) + 1e-12)

    both = np.hstack([unit_variance(trained), WEIGHT * unit_variance(discriminants)])
    return both @ linalg.eigh(both.T @ total @ both)[1][:, -dimension:]

"""A refit of the last layer by linear discriminant analysis, which generalises to new people.

The trained projection keeps what tells the training people apart, and little else. Fisher's
discriminants of the features before it keep more, and the two together beat either.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import linalg, stats

from training.compute.encoder import Encoder
from training.data.sets import Identities
from training.networks.base import ProjectionNet
from training.postprocess.projection import effective_projection, pooled_sample, set_projection
from training.postprocess.whitening import within_class_covariance

MOST_PICTURES = 50_000
# Chosen on validation people, WARD and VIPeR.
SHRINKAGE, EMPHASIS, WEIGHT = 0.7, 0.25, 1.3


@torch.no_grad()
def refit_projection(network: ProjectionNet, encoder: Encoder, people: Identities) -> None:
    rows, features = pooled_sample(network, encoder, len(people.labels), MOST_PICTURES)
    trained = effective_projection(network)
    labels = people.labels[rows]
    scatters = [within_class_covariance(features, by) for by in (people.sets[labels], labels)]
    projection = blend(trained, *scatters)
    # A rotation changes no cosine. It evens out the values' spreads, as BatchNorm would force if
    # training went on, and as 8-bit codes want.
    projection = projection @ stats.ortho_group.rvs(projection.shape[1], random_state=0)
    set_projection(network, projection, features)


def blend(trained: np.ndarray, total: np.ndarray, within_class: np.ndarray) -> np.ndarray:
    """(F, D): the principal components of `trained` and the discriminants, side by side."""
    size, dimension = trained.shape
    ridge = (SHRINKAGE * np.trace(within_class) / size + 1e-9) * np.eye(size)
    leading = [max(0, size - dimension // 2 - 1), size - 1]
    ratios, directions = linalg.eigh(total, within_class + ridge, subset_by_index=leading)
    discriminants = directions * ratios.clip(0) ** EMPHASIS

    def unit_variance(projection: np.ndarray) -> np.ndarray:
        return projection / np.sqrt(np.trace(projection.T @ total @ projection) + 1e-12)

    both = np.hstack([unit_variance(trained), WEIGHT * unit_variance(discriminants)])
    return both @ linalg.eigh(both.T @ total @ both)[1][:, -dimension:]

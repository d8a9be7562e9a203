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

MOST_PICTURES, MOST_REGRESSED, RIDGE = 50_000, 12_000, 0.3
# Chosen on validation people, WARD and VIPeR.
SHRINKAGE, EMPHASIS, WEIGHT = 0.7, 0.25, 1.3


@torch.no_grad()
def refit_projection(network: Projecting, encoder: Encoder, people: People) -> None:
    rows, features = _pooled_sample(network, encoder, len(people.labels), MOST_PICTURES)
    trained = effective_projection(network)
    labels = people.labels[rows]
    projection = blend(trained, *scatters(features, labels, people.sets[labels]))
    # A turn changes no cosine. It evens out the values' spreads, as BatchNorm would force if
    # training went on, and as 8-bit codes want.
    projection = projection @ stats.ortho_group.rvs(projection.shape[1], random_state=0)
    set_projection(network, projection, features)


def regress_projection(network: Projecting, encoder: Encoder, targets: np.ndarray) -> None:
    """Turn a trained network towards a teacher's embeddings of the first pictures, by ridge."""
    rows, features = _pooled_sample(network, encoder, len(targets), MOST_REGRESSED)
    centred = (features - features.mean(axis=0)).astype(np.float64)
    gram = centred.T @ centred
    ridge = (RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
    set_projection(network, linalg.solve(gram + ridge, centred.T @ targets[rows]), features)


def _pooled_sample(
    network: Projecting, encoder: Encoder, count: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of the first `count` pictures, and what the projection takes of each."""
    rows = np.arange(count)[:: -(-count // most)]
    return rows, encoder.embed(rows, network.pooled).vectors.float().cpu().numpy()


@torch.no_grad()
def effective_projection(network: Projecting) -> np.ndarray:
    """(F, D): the linear layer with its BatchNorm's scale folded in."""
    linear, norm = network.projection
    assert norm.running_var is not None
    return (linear.weight / (norm.running_var + norm.eps).sqrt()[:, None]).cpu().numpy().T


@torch.no_grad()
def set_projection(network: Projecting, projection: np.ndarray, features: np.ndarray) -> None:
    """Make the network project so, with `features` centred on zero."""
    linear, norm = network.projection
    assert norm.running_mean is not None
    assert norm.running_var is not None
    projection = projection * linear.weight.norm().item() / np.linalg.norm(projection)
    projected = features @ projection.astype(np.float32)
    linear.weight.copy_(torch.from_numpy(projection.T))
    norm.running_mean.copy_(torch.from_numpy(projected.mean(axis=0)))
    norm.running_var.fill_(float(projected.var(axis=0).mean()))


@torch.no_grad()
def transform_embeddings(network: Projecting, matrix: np.ndarray) -> None:
    """Fold a (D, D) matrix into the last layer: each embedding e becomes unit(e @ matrix)."""
    linear, norm = network.projection
    assert norm.running_mean is not None
    assert norm.running_var is not None
    spread = (norm.running_var + norm.eps).sqrt()
    folded = (
        torch.from_numpy(matrix.T / np.linalg.norm(matrix, 2)).to(spread) * spread[:, None] / spread
    )
    linear.weight.copy_(folded @ linear.weight)
    norm.running_mean.copy_(folded @ norm.running_mean)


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

"""Reading and rewriting a network's last layer, with its BatchNorm taken into account."""

from __future__ import annotations

import numpy as np
import torch
from scipy import linalg

from training.compute.encoder import Encoder
from training.networks.base import ProjectionNet

MOST_PICTURES, RIDGE = 12_000, 0.3


def regress_projection(network: ProjectionNet, encoder: Encoder, targets: np.ndarray) -> None:
    """Fit the last layer to `targets`, those of the first pictures, by ridge regression."""
    rows, features = pooled_sample(network, encoder, len(targets))
    centred = (features - features.mean(axis=0)).astype(np.float64)
    gram = centred.T @ centred
    ridge = (RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
    set_projection(network, linalg.solve(gram + ridge, centred.T @ targets[rows]), features)


def pooled_sample(
    network: ProjectionNet, encoder: Encoder, count: int, most: int = MOST_PICTURES
) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of the first `count` pictures, and what the projection takes of each."""
    rows = np.arange(count)[:: -(-count // most)]
    return rows, encoder.embed(rows, network.pooled).vectors.float().cpu().numpy()


@torch.no_grad()
def effective_projection(network: ProjectionNet) -> np.ndarray:
    """(F, D): the linear layer with its BatchNorm's scale folded in."""
    linear, norm = network.projection
    return (linear.weight / (norm.running_var + norm.eps).sqrt()[:, None]).cpu().numpy().T


@torch.no_grad()
def set_projection(network: ProjectionNet, projection: np.ndarray, features: np.ndarray) -> None:
    """Make the network project so, with `features` centred on zero."""
    linear, norm = network.projection
    projection = projection * linear.weight.norm().item() / np.linalg.norm(projection)
    projected = features @ projection.astype(np.float32)
    linear.weight.copy_(torch.from_numpy(projection.T))
    norm.running_mean.copy_(torch.from_numpy(projected.mean(axis=0)))
    norm.running_var.fill_(float(projected.var(axis=0).mean()))


@torch.no_grad()
def transform_embeddings(network: ProjectionNet, matrix: np.ndarray) -> None:
    """Fold a (D, D) matrix into the last layer: each embedding e becomes unit(e @ matrix)."""
    linear, norm = network.projection
    spread = (norm.running_var + norm.eps).sqrt()
    unit_gain = torch.from_numpy(matrix.T / np.linalg.norm(matrix, 2)).to(spread)
    folded = unit_gain * spread[:, None] / spread
    linear.weight.copy_(folded @ linear.weight)
    norm.running_mean.copy_(folded @ norm.running_mean)


@torch.no_grad()
def move_centre(network: ProjectionNet, features: np.ndarray, share: float) -> None:
    """Move the origin of the embeddings `share` of the way to the mean of `features`."""
    linear, norm = network.projection
    mean = linear(torch.from_numpy(features.mean(axis=0)).to(linear.weight))
    norm.running_mean.lerp_(mean, share)

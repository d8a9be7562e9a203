"""What follows training on one site, so that the gain holds for people who were not in it."""

from __future__ import annotations

import logging

import numpy as np
import torch
from torch import nn

from reid_sdk.matching.quality import ridge
from reid_sdk.model.manifest import Calibration
from training.compute.encoder import Encoder
from training.methods.mcrn.clusters import Clustering
from training.networks.base import ProjectionNet
from training.postprocess.projection import move_centre, pooled_sample, transform_embeddings
from training.postprocess.whitening import wccn

log = logging.getLogger(__name__)

MOST_PICTURES, MOST_PAIRED = 4096, 1024
# Chosen on WARD and VIPeR.
INTERPOLATION = 0.3  # of the way from the start to the trained weights
HALF_TRUSTED = 10  # people, whose mean is half the site's and half their own


@torch.no_grad()
def regularise(encoder: Encoder, start: nn.Module, groups: np.ndarray) -> None:
    """Interpolate the weights with those of `start` (WiSE-FT), and fold WCCN into the last layer.

    `groups` has a number for each of the first pictures, or -1 for one in no group.
    """
    network, rows = encoder.network, sample(len(groups), MOST_PICTURES)
    for weight, first in zip(network.parameters(), start.parameters(), strict=True):
        weight.lerp_(first, 1 - INTERPOLATION)
    if isinstance(network, ProjectionNet):
        _fold_wccn(encoder, rows, encoder.embed(rows).vectors.cpu().numpy(), groups[rows])


def normalise_clusters(encoder: Encoder, count: int, clustering: Clustering) -> None:
    """Cluster the first pictures, and fold in WCCN: a student keeps some of each camera's bias."""
    rows = sample(count, MOST_PICTURES)
    vectors = encoder.embed(rows).vectors.cpu().numpy()
    groups = clustering(vectors, [encoder.images.samples[row] for row in rows])
    if groups.max() + 1 < clustering.fewest:
        log.warning("Too few people recur in the footage to correct for its cameras.")
    elif isinstance(encoder.network, ProjectionNet):
        _fold_wccn(encoder, rows, vectors, groups)


def _fold_wccn(encoder: Encoder, rows: np.ndarray, vectors: np.ndarray, groups: np.ndarray) -> None:
    assert isinstance(encoder.network, ProjectionNet)
    cameras = np.array([encoder.images.samples[row].camera or "" for row in rows])
    transform_embeddings(encoder.network, wccn(vectors, groups, cameras))


def recentre(encoder: Encoder, count: int, share: float) -> None:
    """Take out a share of the first pictures' mean, which would narrow every margin."""
    if isinstance(network := encoder.network, ProjectionNet):
        move_centre(network, pooled_sample(network, encoder, count, MOST_PAIRED)[1], share)


def trusted_share(groups: np.ndarray) -> float:
    """Of the mean of these people."""
    return float((groups.max() + 1) / (groups.max() + 1 + HALF_TRUSTED))


def carry_calibration(
    calibration: Calibration,
    before: np.ndarray,
    after: np.ndarray,
    groups: np.ndarray,
    *,
    recentred: bool = False,
) -> Calibration:
    """The start's calibration, stretched as far as the scores between groups have spread."""
    rows = sample(len(groups), MOST_PAIRED)
    apart = groups[rows, None] != groups[rows]
    old, new = ((vectors[rows] @ vectors[rows].T)[apart] for vectors in (before, after))
    stretch = max(1.0, float(new.std() / old.std()))
    median = calibration.scores[0]
    moved = float(new.mean() + stretch * (median - old.mean())) if recentred else median
    scores = tuple(moved + stretch * (score - median) for score in calibration.scores)
    quality = calibration.quality
    if quality:  # it is to say of these pictures what it did
        change, bias = ridge(after, (before - after) @ quality.weights + quality.bias)
        weights = tuple((quality.weights + change).round(4).tolist())
        quality = quality.model_copy(update={"weights": weights, "bias": round(bias, 4)})
    return calibration.model_copy(update={"scores": scores, "quality": quality, "site": None})


def sample(count: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:most]

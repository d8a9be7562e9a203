"""What follows training on one site, so that the gain holds for people who were not in it."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from reid_sdk.model.manifest import Calibration
from training.compute.encoder import Encoder
from training.networks.base import ProjectionNet
from training.postprocess.projection import move_centre, pooled_sample, transform_embeddings
from training.postprocess.whitening import wccn

MOST_PICTURES, MOST_PAIRED = 4096, 1024
# Chosen on WARD and VIPeR.
INTERPOLATION = 0.3  # of the way from the start to the trained weights
HALF_TRUSTED = 10  # people, whose mean is half the site's and half their own


@torch.no_grad()
def regularise(encoder: Encoder, start: nn.Module, groups: np.ndarray) -> None:
    """Interpolate the weights with those of `start` (WiSE-FT), and fold WCCN into the last layer.

    `groups` has a number for each of the first pictures, or -1 for one in no group.
    """
    network, rows = encoder.network, _sample(groups, MOST_PICTURES)
    for weight, first in zip(network.parameters(), start.parameters(), strict=True):
        weight.lerp_(first, 1 - INTERPOLATION)
    if isinstance(network, ProjectionNet):
        cameras = np.array([encoder.images.samples[row].camera or "" for row in rows])
        vectors = encoder.embed(rows).vectors.cpu().numpy()
        transform_embeddings(network, wccn(vectors, groups[rows], cameras))


def recentre(encoder: Encoder, people: np.ndarray) -> None:
    """A softmax on few people adds one direction to all embeddings, which narrows every margin."""
    if isinstance(network := encoder.network, ProjectionNet):
        count = len(set(people))
        _, features = pooled_sample(network, encoder, len(people), MOST_PAIRED)
        move_centre(network, features, count / (count + HALF_TRUSTED))


def carry_calibration(
    calibration: Calibration, encoder: Encoder, start: nn.Module, groups: np.ndarray
) -> Calibration:
    """The start's calibration, stretched as far as the scores between groups have spread."""
    rows = _sample(groups, MOST_PAIRED)
    apart = torch.from_numpy(groups[rows, None] != groups[rows])
    before, after = (
        (vectors @ vectors.T).cpu()[apart].std().item()
        for vectors in (encoder.embed(rows, net.eval()).vectors for net in (start, encoder.network))
    )
    stretch = max(1.0, after / before)
    tables = {
        name: tuple(tuple(stretch * lead for lead in row) for row in getattr(calibration, name))
        for name in ("leads", "single_leads")
    }
    return calibration.model_copy(update={**tables, "spread": stretch * calibration.spread})


def _sample(groups: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(groups))[:most]

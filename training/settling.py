"""What follows training on one site, so that the gain holds for people who were not in it."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from reid_sdk.model.manifest import Calibration
from training.discriminants import within
from training.encoder import Encoder
from training.networks.base import Projecting
from training.projection import inverse_root, move_centre, pooled_sample, transform_embeddings

MOST_PICTURES, MOST_PAIRED = 4096, 1024
# Chosen on WARD and VIPeR.
KEPT = 0.3  # of the way from the start to the trained weights
CAMERAS, SHRINKAGE = 10.0, 2.0
HALF_TRUSTED = 10  # people, whose mean is half the site's and half their own


@torch.no_grad()
def settle(encoder: Encoder, start: nn.Module, groups: np.ndarray) -> None:
    """Go part of the way back to `start`, and damp what varies with the camera or within a person.

    `groups` has a number for each of the first pictures, or -1 for one in no group.
    """
    network, rows = encoder.network, _sample(groups, MOST_PICTURES)
    for weight, first in zip(network.parameters(), start.parameters(), strict=True):
        weight.lerp_(first, 1 - KEPT)
    if isinstance(network, Projecting):
        cameras = np.array([encoder.pictures.samples[row].camera or "" for row in rows])
        vectors = encoder.embed(rows).vectors.cpu().numpy()
        transform_embeddings(network, damping(vectors, groups[rows], cameras))


def recentre(encoder: Encoder, people: np.ndarray) -> None:
    """A softmax on few people adds one direction to all embeddings, which narrows every lead."""
    if isinstance(network := encoder.network, Projecting):
        count = len(set(people))
        _, features = pooled_sample(network, encoder, len(people), MOST_PAIRED)
        move_centre(network, features, count / (count + HALF_TRUSTED))


def damping(vectors: np.ndarray, groups: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """(CAMERAS * between cameras + within groups + SHRINKAGE * mean variance * I) ^ -1/2."""
    total, grouped = within(vectors, np.zeros(len(vectors))), groups >= 0
    count = np.count_nonzero(grouped)
    personal = (
        within(vectors[grouped], groups[grouped])
        * count
        / max(1, count - len(set(groups[grouped])))
    )
    unwanted = CAMERAS * (total - within(vectors, cameras)) + personal
    return inverse_root(unwanted, SHRINKAGE * np.trace(total) / len(total))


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

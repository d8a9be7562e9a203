"""Joining the clusters that are one person, by tracks and across cameras. Not in the paper.

DBSCAN tends to give a person one cluster on each camera, and training on those would teach a
network to tell cameras apart.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from reid_sdk.matching.nearest import blocks, unit

ROUNDS = 3  # each can double the cameras of a cluster


def members(groups: np.ndarray) -> sparse.csr_matrix:
    """(groups, pictures), with a 1 where a picture is in a group."""
    return sparse.csr_matrix((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))


def numbered(names: Sequence[object] | np.ndarray, alone: object) -> np.ndarray:
    """Numbers from 0 for equal names. Each name that is `alone` gets a number of its own."""
    numbers: dict[object, int] = {}
    keys = (object() if name == alone else name for name in names)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def follow_tracks(groups: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Give each track's pictures to the group that holds most of them."""
    return np.asarray((members(tracks) @ members(groups).T).argmax(axis=1)).ravel()[tracks]


def link_cameras(vectors: np.ndarray, groups: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """Join groups that share no camera, are each other's nearest, and stand out from the rest."""
    for _ in range(ROUNDS if cameras.any() else 0):
        groups = np.unique(groups, return_inverse=True)[1]
        held = members(groups)
        seen = (held @ members(cameras).T).toarray() > 0
        nearest, clear = _nearest_elsewhere(unit(held @ vectors), seen)
        own = np.arange(len(seen))
        apart = ~(seen & seen[nearest]).any(axis=1)
        joined = (nearest[nearest] == own) & apart & (clear | clear[nearest])
        groups = np.where(joined, np.minimum(own, nearest), own)[groups]
    return groups


def _nearest_elsewhere(centres: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's nearest of those on a camera that it lacks, and if it is nearer than chance."""
    nearest, clear, on = [], [], seen.astype(np.float32)
    for rows in blocks(len(centres), len(centres)):
        scores = centres[rows] @ centres.T
        np.fill_diagonal(scores[:, rows], 0)
        elsewhere = np.where((1 - on[rows]) @ on.T > 0, scores, -np.inf)
        chance = math.sqrt(2 * math.log(len(centres)))  # the top of so many normal draws
        nearest.append(elsewhere.argmax(axis=1))
        clear.append(elsewhere.max(axis=1) > scores.mean(axis=1) + chance * scores.std(axis=1))
    return np.concatenate(nearest), np.concatenate(clear)

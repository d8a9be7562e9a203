"""Tracklets as a gallery's entry."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from reid_sdk.cameras.tracklets import Observation, Tracklet
from reid_sdk.gallery import NewEntry
from reid_sdk.images import encode_jpeg


def best_observation(tracklets: Sequence[Tracklet]) -> Observation | None:
    """The clearest and largest of those that are typical of them all."""
    total, best = np.asarray(sum(one.total for one in tracklets)), None
    for one in tracklets:
        if one.best and one.best.beats(best, total):
            best = one.best
    return best


def pooled_entry(tracklets: Sequence[Tracklet], *, picture: bool = True) -> NewEntry:
    """Their crops' weighted mean, with the picture and feature map of the best."""
    total, weight = sum(one.total for one in tracklets), sum(one.weight for one in tracklets)
    crops, best = max(1, sum(one.crops for one in tracklets)), best_observation(tracklets)
    pixels = best.crop.picture if best and picture else None
    return NewEntry(
        np.asarray(total),
        thumbnail=None if pixels is None else encode_jpeg(pixels),
        feature_map=best.crop.feature_map if best else None,
        crops=crops,
        quality=min(1.0, weight / crops),
        agreement=min(1.0, float(np.linalg.norm(total)) / weight),
    )

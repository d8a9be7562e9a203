"""Recognising enrolled people among a tracker's tracklets."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.entries import pooled_entry
from reid_sdk.cameras.gallery_sync import ENROLLED
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.gallery import Gallery, Match

RATE = 0.01  # of strangers, each time that a tracklet is compared with the enrolled
REVIEW = 64  # crops, after which a pool is judged again even if it has not doubled
CLEAR = 0.3  # the weight of a crop that can be judged


def name_tracklets(gallery: Gallery, engine: IdentityEngine, tracklets: Sequence[Tracklet]) -> None:
    """Judge those that are someone and have a clear crop, where there is enough that is new."""
    manifest = gallery.model.manifest
    assert manifest.calibration
    due = []
    for one in sorted(tracklets, key=lambda one: (one.camera, -one.seconds)):
        if one.best and one.best.weight >= CLEAR and (pool := _pool_if_due(one)):
            due.append((one, pooled_entry(pool, picture=False)))
    found: list[tuple[Match, Tracklet]] = []
    for camera, pairs in groupby(due, lambda pair: pair[0].camera):
        own, pooled = zip(*pairs, strict=True)
        matches = gallery.identify(
            [one.vector for one in pooled],
            camera=camera,
            where=ENROLLED,
            rate=max(RATE, manifest.calibration.lowest_rate),
            maps=np.array([one.feature_map for one in pooled]) if manifest.matcher else None,
            agreement=1.0 if manifest.matcher else [one.agreement for one in pooled],
        )
        found += [(match, one) for match, one in zip(matches, own, strict=True) if match]
    for match, tracklet in sorted(found, key=lambda pair: -pair[0].score):
        engine.give(tracklet, engine.bank.of_person(match.person or 0, match.name))


def _pool_if_due(tracklet: Tracklet) -> list[Tracklet]:
    """What to judge it by. Each tracklet of a stranger, judged alone, is a new chance of a name."""
    if not (identity := tracklet.identity):
        return []
    pool = [tracklet] if identity.name else identity.tracklets
    pool = [one for one in pool if one.camera == tracklet.camera and not one.loaded]
    judged = sum(one.judged for one in pool)
    if sum(one.crops for one in pool) - judged < min(max(1, judged), REVIEW):
        return []
    for one in pool:
        one.judged = one.crops
    return pool

"""Recognising enrolled people among a tracker's tracklets."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.gallery_sync import ENROLLED
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.gallery import Gallery, Match
from reid_sdk.matching.open_set import AIM

RATE = 0.01  # of strangers, each time that a tracklet is compared with the enrolled
CLEAR = 0.3  # the weight of a crop that can be judged


def name_tracklets(gallery: Gallery, engine: IdentityEngine, tracklets: Sequence[Tracklet]) -> None:
    """Judge each that is someone and has a clear crop, each time that its crops have doubled."""
    manifest = gallery.model.manifest
    assert manifest.calibration
    due = [
        (one, one.best.crop)
        for one in sorted(tracklets, key=lambda one: one.camera)
        if one.identity and one.best and one.best.weight >= CLEAR and one.crops >= 2 * one.judged
    ]
    found: list[tuple[Match, Tracklet]] = []
    for camera, pairs in groupby(due, lambda pair: pair[0].camera):
        own, crops = zip(*pairs, strict=True)
        matches = gallery.identify(
            [one.vector for one in own],
            camera=camera,
            where=ENROLLED,
            rate=max(RATE, manifest.calibration.rates[0] / AIM),
            maps=np.array([crop.feature_map for crop in crops]) if manifest.matcher else None,
            agreement=1.0 if manifest.matcher else [one.agreement for one in own],
        )
        for tracklet, match in zip(own, matches, strict=True):
            tracklet.judged = tracklet.crops
            found += [(match, tracklet)] if match else []
    for match, tracklet in sorted(found, key=lambda pair: -pair[0].score):
        engine.give(tracklet, engine.bank.of_person(match.person or 0, match.name))

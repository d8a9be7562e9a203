"""Clear crops of the people in a recording, grouped by tracklet, to train on."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from reid_sdk.cameras.association import SURE, Associator
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.tracklets import Crop
from reid_sdk.datasets import Sample
from reid_sdk.images import cut_boxes, encode_jpeg
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.reading import read_recording
from reid_sdk.video.recordings import Recording

log = logging.getLogger(__name__)

SHORTEST = 48  # pixels
APART = 0.5  # seconds between a tracklet's crops
ALIKE = Crop(np.ones(1, np.float32))


def training_crops(
    recording: Recording, detect: Detector, out: Path, seconds: float
) -> Iterator[Sample]:
    """Write crops into `out`, for at most `seconds`. Each sample's person is its tracklet.

    Tracklets follow motion alone, so no weights of ours shape a model that starts without them.
    """
    out.mkdir()
    settings, end, names = TrackerSettings(), time.monotonic() + seconds, count()
    associator = Associator("", settings, count())
    taken: dict[int, float] = {}  # the offset of each tracklet's last crop
    for frame in read_recording(recording, DEFAULT_FPS):
        if time.monotonic() > end:
            name = str(recording.path)
            log.warning("%r: read its first %.0f s; raise --minutes for more", name, frame.offset)
            return
        boxes = Boxes.check(frame.picture, *detect(frame))
        matches = associator.match(boxes, frame.offset, 0, lambda rows: [ALIKE] * len(rows))
        tracklets = associator.apply(matches, boxes, frame.offset, 0).tracklets
        for tracklet, box, score in zip(tracklets, boxes.xyxy, boxes.scores, strict=True):
            if not tracklet or tracklet.visible < settings.clear_share or score < SURE:
                continue
            due = frame.offset >= taken.get(tracklet.number, -math.inf) + APART
            if due and box[3] - box[1] >= SHORTEST:
                [crop] = cut_boxes(frame.picture, box)
                assert crop is not None
                taken[tracklet.number] = frame.offset
                (path := out / f"{next(names)}.jpg").write_bytes(encode_jpeg(crop, 95))
                yield Sample(path, f"{out.name}/{tracklet.number}", recording.camera)

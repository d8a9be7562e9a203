"""Finding the people in a whole scene."""

from __future__ import annotations

import numpy as np

from reid_sdk.cameras.association import SURE
from reid_sdk.images import clip_boxes
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import Frame


def people_in(picture: np.ndarray, detector: Detector, least: float = SURE) -> list[list[int]]:
    """The boxes that score `least` or more, from left to right."""
    found = detector(Frame(picture, 1, 0.0))
    return sorted(clip_boxes(found.xyxy[found.scores >= least], *picture.shape[:2]).tolist())

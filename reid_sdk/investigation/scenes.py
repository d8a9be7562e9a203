"""Telling a whole scene from a crop of one person, and finding the people in it."""

from __future__ import annotations

import numpy as np

from reid_sdk.cameras.association import SURE
from reid_sdk.images import clip_boxes
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import Frame

WIDEST_CROP = 700  # pixels
SMALLEST_SCENE = 240  # across, for a picture that is wider than it is tall


def is_scene(picture: np.ndarray) -> bool:
    height, width = picture.shape[:2]
    return width > WIDEST_CROP or height < width >= SMALLEST_SCENE


def people_in(picture: np.ndarray, detector: Detector, least: float = SURE) -> list[list[int]]:
    """The boxes that score `least` or more, from left to right."""
    found = detector(Frame(picture, 1, 0.0))
    return sorted(clip_boxes(found.xyxy[found.scores >= least], *picture.shape[:2]).tolist())

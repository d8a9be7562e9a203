"""Sparing a detector the frames in which nothing has moved, as in most of a fixed camera's day."""

from __future__ import annotations

import cv2
import numpy as np

from reid_sdk.video.detectors.base import Detections, Detector
from reid_sdk.video.frames import Frame

CELLS = 160  # along the longer side
WINDOW = (2, 4)  # cells across and down: the smallest person whom a detector finds fills it
# Of a window's mean, in any colour. The faintest person in PETS09 moves one by 70 of 255.
CHANGE = 12
LONGEST = 1.0  # seconds for which boxes are used again, whatever the picture does


class MotionGate:
    """For one camera. It compares with the last frame that was detected, so slow changes add up."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._last: tuple[float, np.ndarray, Detections] | None = None

    def __call__(self, frame: Frame) -> Detections:
        means = _window_means(frame.picture)
        if self._last:
            offset, before, found = self._last
            recent = 0 <= frame.offset - offset < LONGEST and before.shape == means.shape
            if recent and cv2.absdiff(before, means).max() < CHANGE:
                return found
        found = self._detector(frame)
        self._last = frame.offset, means, found
        return found


def _window_means(picture: np.ndarray) -> np.ndarray:
    """A cell is the mean of 16 pixels spread over it, since reading all takes six times as long."""
    height, width = picture.shape[:2]
    side = max(1, max(height, width) / CELLS)
    across, down = (max(1, round(length / side)) for length in (width, height))
    cells = cv2.resize(cv2.resize(picture, (2 * across, 2 * down)), (across, down))
    return cv2.blur(cells, WINDOW)

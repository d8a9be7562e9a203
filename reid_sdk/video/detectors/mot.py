"""Boxes from a MOTChallenge text file: frame, id, left, top, width, height and score."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np

from reid_sdk.datasets.mot import corners, read_mot, stride
from reid_sdk.errors import DatasetError
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.frames import Frame

log = logging.getLogger(__name__)

STRAYS = 0.1  # the share of boxes whose centres may be outside the frame, as people leave it
CORNER = 0.67  # boxes for 720p on 1080p keep within this share of each side
ENOUGH = 25  # boxes, for keeping to a corner to be odd
LARGEST_MARGIN = 10  # a sigmoid tells no higher scores apart


class MotDetections:
    def __init__(self, path: Path) -> None:
        rows = read_mot(path)
        self._path, self._numbers, self._xyxy = path, rows[:, 0].copy(), corners(rows)
        if len(rows) and rows[:, 4:6].max() <= 1:
            raise DatasetError(f"{path}: no box is over 1 wide or high; boxes must be in pixels")
        self._scores, self._note = _from_0_to_1(rows[:, 6])
        self.last = int(self._numbers.max(initial=0))
        self._stride = stride(np.append(0, self._numbers))
        self._scale: np.ndarray | None = None

    def __call__(self, frame: Frame) -> Detections:
        if self._scale is None:
            self._scale = self.scale_to(frame)
            mismatch = self._mismatch(frame, self._xyxy * self._scale)
            for warning in filter(None, [self._note, mismatch]):
                log.warning("%r: %s.", str(self._path), warning)
        rows = slice(*np.searchsorted(self._numbers, [frame.number, frame.number + 1]))
        return Detections(self._xyxy[rows] * self._scale, self._scores[rows])

    def covers(self, number: int) -> bool:
        """Whether a frame's boxes are known: it is listed, or a stride from any that is."""
        at = np.searchsorted(self._numbers, number)
        nearest = np.abs(self._numbers[max(0, at - 1) : at + 1] - number).min(initial=np.inf)
        return bool(nearest == 0 or nearest >= self._stride)

    def scale_to(self, frame: Frame) -> np.ndarray:
        """Boxes are in stored pixels, unless they fit only the picture as it is shown."""
        size = frame.picture.shape[1::-1]
        centres = (self._xyxy[:, :2] + self._xyxy[:, 2:]) / 2
        for scale in (frame.stretch, (1, 1)):
            if (centres * scale > size).any(axis=1).sum() <= STRAYS * len(centres):
                return np.tile(scale, 2)
        raise DatasetError(
            f"{self._path}: its boxes reach {_by(self._xyxy[:, 2:].max(axis=0))} in frames of "
            f"{_by(np.divide(size, frame.stretch))}; they are for another frame size, "
            "or give corners in place of width and height"
        )

    def _mismatch(self, frame: Frame, xyxy: np.ndarray) -> str | None:
        if not len(xyxy):
            return "it is empty, so nobody is found"
        size, reach = np.array(frame.picture.shape[1::-1]), xyxy[:, 2:].max(axis=0)
        if len(xyxy) >= ENOUGH and (reach <= CORNER * size).all():
            return (
                f"its boxes keep to the top left {_by(reach)} of {_by(size)}, "
                "so they may be for a smaller frame size"
            )
        return None


def _from_0_to_1(scores: np.ndarray) -> tuple[np.ndarray, str | None]:
    """With a note of how, if the scale had to be inferred."""
    stated = ~np.isnan(scores)
    given, result, note = scores[stated], np.ones(len(scores)), None
    if (given == -1).all():  # the format's mark for none
        return result, note
    low, high = given.min(), given.max()
    if high > LARGEST_MARGIN and low >= -1:  # percentages, or ACF's votes
        given, note = (given / 100).clip(0, 1), f"its scores reach {high:g}, so 100 is taken as 1"
    elif low < 0 or high > 1:  # margins, as DPM gives
        given = (1 + np.tanh(given / 2)) / 2
    result[stated] = given
    return result, note


def _by(size: np.ndarray) -> str:
    return f"{size[0]:.0f} by {size[1]:.0f}"

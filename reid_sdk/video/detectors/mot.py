"""Boxes from a MOTChallenge text file: frame, id, left, top, width, height and score."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from reid_sdk.errors import DatasetError
from reid_sdk.video.detectors.base import Found
from reid_sdk.video.frames import Frame


class MotDetections:
    def __init__(self, path: Path) -> None:
        try:
            with path.open(encoding="utf-8-sig") as file:
                lines = ((at, line) for at, line in enumerate(file, 1) if line.strip(", \t\n"))
                rows = np.fromiter((_row(path, *line) for line in lines), (np.float64, 6))
        except OSError as error:
            raise DatasetError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise DatasetError(f"{path}: not UTF-8 text") from error
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        self._numbers, scores = rows[:, 0], rows[:, 5]
        self._xyxy = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
        if (scores == -1).all():  # the format's mark for none
            scores = np.ones(len(scores))
        elif ((scores < 0) | (scores > 1)).any():  # margins, as older detectors give
            scores = (1 + np.tanh(scores / 2)) / 2
        self._scores = scores

    def __call__(self, frame: Frame) -> Found:
        rows = slice(*np.searchsorted(self._numbers, [frame.number, frame.number + 1]))
        return Found(self._xyxy[rows], self._scores[rows])


def _row(path: Path, number: int, line: str) -> tuple[float, ...]:
    try:
        frame, _, x, y, width, height, *rest = map(
            float, re.split(r"\s*,\s*|\s+", line.strip())[:7]
        )
        row = frame, x, y, width, height, rest[0] if rest else -1
        if not math.isfinite(sum(row)) or frame < 1 or frame % 1:
            raise ValueError
    except ValueError as error:
        raise DatasetError(
            f"{path}, line {number}: expected frame (from 1), id, left, top, width, height, score"
        ) from error
    return row

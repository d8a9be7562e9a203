"""MOTChallenge text, in which detections, tracks and their truth are all written."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from reid_sdk.errors import DatasetError

COLUMNS = 10
EXPECTED = "frame (from 1), id, left, top, width, height, score"
# A header that says the same. One with corners, or in another order, must not pass for it.
HEADER = re.compile(r"frame.*,.*,.*(left|x).*,.*(top|y).*,(.*width.*|w),(.*height.*|h)")


def read_mot(path: Path) -> np.ndarray:
    """(N, 10), in the order of frames. Columns after the sixth that a line lacks are NaN."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            rows = np.fromiter(_rows(path, file), (np.float64, COLUMNS))
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text") from error
    return rows[np.argsort(rows[:, 0], kind="stable")]


def corners(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def stride(frames: np.ndarray) -> int:
    """Frames with nobody in them are not listed, so the usual gap is the one they were taken at."""
    gaps = np.diff(np.unique(frames))
    return int(np.quantile(gaps, 0.75, method="lower")) if len(gaps) else 1


def _rows(path: Path, lines: Iterable[str]) -> Iterator[list[float]]:
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        try:
            row = [float(cell) for cell in cells]
            if row and (len(row) < 6 or row[0] < 1 or row[0] % 1 or not math.isfinite(sum(row))):
                raise ValueError
        except ValueError as error:
            names = (cell.strip() for cell in _cells(line.lower().lstrip("#"))[:6])
            if HEADER.fullmatch(",".join(names)):
                continue
            found = line.strip()[:60]
            raise DatasetError(f"{path}, line {number}: {found!r} is not {EXPECTED}") from error
        if row:
            yield row + [math.nan] * (COLUMNS - len(row))


def _cells(line: str) -> list[str]:
    bare = line.replace('"', "").strip().rstrip(",;|\t ")
    for separator in ";|\t":
        if bare.count(separator) >= 5:  # then a comma is a decimal one
            return bare.replace(",", ".").split(separator)[:COLUMNS]
    if any(quoted.count(",") == 1 for quoted in line.split('"')[1::2]):
        return [line]  # to be refused: "1,200" is one number, and which one is unclear
    return (bare.split(",") if "," in bare else bare.split())[:COLUMNS]

"""Extracting crops from a recording again, at the offsets and boxes that a gallery kept."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reid_sdk.images import cut_boxes
from reid_sdk.video.files import frames_at, read_video


def stretch_of(path: Path, frame_rate: float | None) -> tuple[float, float]:
    """What takes x and y from a recording's stored pixels to the square ones of its frames."""
    return next((frame.stretch for frame in read_video(path, None, frame_rate=frame_rate)), (1, 1))


def extract_crops(
    path: Path, places: np.ndarray, frame_rate: float | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """For rows of offset, x1, y1, x2, y2, yield each row's number and BGR crop, in time order.

    A row with no frame at its offset, or no pixels in its box, is left out.
    """
    rows: dict[float, list[int]] = {}
    for row, offset in enumerate(places[:, 0].tolist()):
        rows.setdefault(offset, []).append(row)
    for offset, picture in frames_at(path, sorted(rows), frame_rate=frame_rate):
        crops = cut_boxes(picture, places[rows[offset], 1:5])
        for row, crop in zip(rows[offset], crops, strict=True):
            if crop is not None:
                yield row, crop.copy()

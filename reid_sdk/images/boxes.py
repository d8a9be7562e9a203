"""Boxes from a detector, made safe to slice a frame with."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import ImageError
from reid_sdk.images.decode import Color, Image, check_array, decode


def as_frame(frame: Image, color: Color = "bgr") -> tuple[np.ndarray, Color]:
    """An array is only checked: converting it whole costs more than converting its boxes does."""
    if not isinstance(frame, np.ndarray):
        return decode(frame, color, label="frame"), "bgr"
    try:
        check_array(frame)
    except ValueError as error:
        raise ImageError(f"frame: {error}") from error
    return frame, color


def cut_boxes(frame: Image, xyxy: ArrayLike, color: Color = "bgr") -> list[np.ndarray | None]:
    """Each box's BGR pixels, or None for a box that has none."""
    frame, color = as_frame(frame, color)
    return [
        decode(frame[y1:y2, x1:x2], color) if x2 > x1 and y2 > y1 else None
        for x1, y1, x2, y2 in clip_boxes(xyxy, *frame.shape[:2]).tolist()
    ]


def clip_boxes(xyxy: ArrayLike, height: int, width: int) -> np.ndarray:
    """(N, 4) whole-pixel boxes inside the frame. An empty one has x2 <= x1 or y2 <= y1."""
    try:
        boxes = np.asarray(xyxy, np.float64)
    except (TypeError, ValueError) as error:
        raise ImageError(f"boxes must be rows of x1, y1, x2, y2: {error}") from error
    if boxes.shape == (4,) or boxes.shape[:1] == (0,):  # no boxes, with or without scores
        boxes = boxes.reshape(-1, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ImageError(f"boxes must be rows of x1, y1, x2, y2, not shape {boxes.shape}")
    if not math.isfinite(reach := abs(boxes).max(initial=0)):
        raise ImageError(f"box {np.isfinite(boxes).all(axis=1).argmin()} holds NaN or infinity")
    if reach < 1.5 and max(height, width) > 2 and (boxes[:, 2:] > boxes[:, :2]).any():
        raise ImageError("boxes must be in pixels, and these are all from 0 to 1")
    return np.minimum(np.maximum(boxes.round(), 0), (width, height, width, height)).astype(np.intp)

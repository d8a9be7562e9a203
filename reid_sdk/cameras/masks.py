"""Parts of a camera's picture to ignore, and how much of a box they cover."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import ReidError

# A sign's box wavers about its mask, while someone nearer the camera reaches well beyond it.
MASKED = 0.7
SAMPLES = 20  # points along each side of a box
MOST_CORNERS = 1_000


def polygon(shape: ArrayLike, camera: str) -> np.ndarray:
    """(N, 2) corners, from those or from a box."""
    wrong = f"a mask of {camera} is a box as x1, y1, x2, y2, or 3 to {MOST_CORNERS} corners as x, y"
    try:
        points = np.array(shape, np.float64)
    except (TypeError, ValueError) as error:
        raise ReidError(wrong) from error
    if points.shape == (4,):
        if (points[2:] <= points[:2]).any():
            raise ReidError(f"{wrong}: x2 and y2 are its far corner, and not its size")
        points = points[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    if points.shape[1:] != (2,) or not 3 <= len(points) <= MOST_CORNERS:
        raise ReidError(wrong)
    if not np.isfinite(points).all() or np.linalg.matrix_rank(points - points[0]) < 2:
        raise ReidError(f"a mask of {camera} encloses nothing")
    if points.max() <= 1:
        raise ReidError(f"a mask of {camera} is in shares of the picture: give it in pixels")
    return points


def share_within(polygons: Sequence[np.ndarray], xyxy: ArrayLike) -> np.ndarray:
    """Of each box's area, within any of the polygons. It is counted on a grid of points."""
    boxes = np.asarray(xyxy, np.float64).reshape(-1, 4)
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES
    inside = np.zeros((len(boxes), SAMPLES, SAMPLES), bool)
    for corners in polygons:
        near = ((boxes[:, :2] < corners.max(0)) & (boxes[:, 2:] > corners.min(0))).all(axis=1)
        if near.any():
            x1, y1, x2, y2 = boxes[near].T[..., None, None]
            x, y = x1 + (x2 - x1) * steps, y1 + (y2 - y1) * steps[:, None]
            inside[near] |= _encloses(corners, x, y)
    return inside.mean(axis=(1, 2))


def _encloses(corners: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A ray from a point within crosses an odd number of edges."""
    odd = np.zeros(np.broadcast_shapes(x.shape, y.shape), bool)
    for (ax, ay), (bx, by) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if ay != by:
            odd ^= ((ay > y) != (by > y)) & (x < ax + (y - ay) * (bx - ax) / (by - ay))
    return odd

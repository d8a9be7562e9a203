"""How boxes overlap, and how much of a person each one shows."""

from __future__ import annotations

import numpy as np

NARROWEST, WIDEST = 0.3, 0.6  # the width of someone upright and whole, over their height


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    near = np.maximum(some[:, None, :2], others[:, :2])
    sides = np.maximum(np.minimum(some[:, None, 2:], others[:, 2:]) - near, 0)
    return sides[..., 0] * sides[..., 1]


def iou(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    both = intersections(some, others)
    return both / (box_areas(some)[:, None] + box_areas(others) - both)


def visible_shares(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """For each (x1, y1, x2, y2), the share that neither the frame's edge nor another box hides."""
    inside = np.clip(boxes, 0, (width, height, width, height))
    sides = np.maximum(inside[:, 2:] - inside[:, :2], 1e-6)
    areas = sides.prod(axis=1)
    shares = areas / box_areas(boxes)

    # Most detectors clip their boxes, and then only the shape shows that part is missing.
    at_edge = (inside[:, :2] < 1) != (inside[:, 2:] > (width - 1, height - 1))
    shape = sides[:, 0] / sides[:, 1]
    by_shape = np.where(at_edge, np.column_stack([shape / NARROWEST, WIDEST / shape]), 1)
    shares = np.minimum(shares, by_shape.min(axis=1))

    covered = intersections(inside, inside) / areas[:, None]
    np.fill_diagonal(covered, 0)
    # Someone whose feet are higher in the picture stands behind, and only clutters the crop.
    behind = boxes[:, 3] < boxes[:, None, 3] - 0.03 * sides[:, 1:]
    return shares * (1 - np.where(behind, 0.3 * covered, covered).max(axis=1, initial=0))

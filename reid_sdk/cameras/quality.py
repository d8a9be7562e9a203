"""How much of a person each box shows."""

from __future__ import annotations

import numpy as np

NARROWEST, WIDEST = 0.3, 0.6  # the width of someone upright and whole, over their height
TALL = 96  # pixels, past which a larger crop tells no more


def clear_shares(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """For each (x1, y1, x2, y2), the share that neither the frame's edge nor another box hides."""
    inside = np.clip(boxes, 0, (width, height, width, height))
    sides = np.maximum(inside[:, 2:] - inside[:, :2], 1e-6)
    areas = sides.prod(axis=1)
    shares = areas / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)

    # Most detectors clip their boxes, and then only the shape shows that part is missing.
    at_edge = (inside[:, :2] < 1) != (inside[:, 2:] > (width - 1, height - 1))
    shape = sides[:, 0] / sides[:, 1]
    by_shape = np.where(at_edge, np.column_stack([shape / NARROWEST, WIDEST / shape]), 1)
    shares = np.minimum(shares, by_shape.min(axis=1))

    near = np.maximum(inside[:, None, :2], inside[:, :2])
    far = np.minimum(inside[:, None, 2:], inside[:, 2:])
    covered = np.maximum(far - near, 0).prod(axis=2) / areas[:, None]
    np.fill_diagonal(covered, 0)
    # Someone whose feet are higher in the picture stands behind, and only clutters the crop.
    behind = boxes[:, 3] < boxes[:, None, 3] - 0.03 * sides[:, 1:]
    return shares * (1 - np.where(behind, 0.3 * covered, covered).max(axis=1, initial=0))


def crop_weight(clear: float, box: np.ndarray, score: float) -> float:
    """What a crop counts for beside the other crops of its track."""
    return max(1e-3, clear**3 * min(1.0, (box[3] - box[1]) / TALL) * score)

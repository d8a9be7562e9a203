"""Means of several pictures of a person: one query, or an appearance's views."""

from __future__ import annotations

import numpy as np

from reid_sdk.errors import ImageError

VIEW_SECONDS, MOST_VIEWS = 1.0, 64


def pool_query(vectors: np.ndarray, *, has_maps: bool) -> tuple[np.ndarray, float]:
    """The (1, D) mean of the rows that are not zero, and its length: how well they agree."""
    if has_maps:
        raise ImageError("feature maps cannot be pooled: search with each picture")
    if not (seen := vectors.any(axis=1)).any():
        raise ImageError("pooling needs at least one picture")
    mean = vectors[seen].mean(axis=0, keepdims=True)
    return mean, float(np.linalg.norm(mean))


def pool_views(offsets: np.ndarray, weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(K, D): the weighted mean of each second's crops, or of longer spells in a long appearance.

    One mean blurs every pose together. A view keeps the pose that a screenshot may have caught.
    """
    since = offsets - offsets.min()
    spells = (since // max(VIEW_SECONDS, since.max() / (MOST_VIEWS - 1))).astype(int)
    shares = (np.unique(spells[weights > 0])[:, None] == spells) * weights
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32) @ vectors

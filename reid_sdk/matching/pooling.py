"""Making one query of several pictures of a person."""

from __future__ import annotations

import numpy as np

from reid_sdk.errors import ImageError


def pool_query(vectors: np.ndarray, *, has_maps: bool) -> tuple[np.ndarray, float]:
    """The (1, D) mean of the rows that are not zero, and its length: how well they agree."""
    if has_maps:
        raise ImageError("feature maps cannot be pooled: search with each picture")
    if not (seen := vectors.any(axis=1)).any():
        raise ImageError("pooling needs at least one picture")
    mean = vectors[seen].mean(axis=0, keepdims=True)
    return mean, float(np.linalg.norm(mean))

"""QAConv's folded matcher."""

from __future__ import annotations

import numpy as np

from reid_sdk.manifest import Matcher


def qaconv_scores(matcher: Matcher, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """(Q, G) scores of (Q, C, H, W) against (G, C, H, W) feature maps."""
    weights = np.array(matcher.weights, np.float32)
    scores = np.empty((len(queries), len(gallery)), np.float32)
    for q, query in enumerate(queries.reshape(*queries.shape[:2], -1).astype(np.float32)):
        for g, entry in enumerate(gallery.reshape(*gallery.shape[:2], -1)):
            correlation = query.T @ entry.astype(np.float32)
            scores[q, g] = weights @ (correlation.max(axis=1) + correlation.max(axis=0))
    return scores + matcher.bias

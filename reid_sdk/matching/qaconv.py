"""QAConv's folded matcher, scored in tiles that stay in the processor's cache."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from reid_sdk.manifest import Matcher

TILE_BYTES = 2**20


class Correspondence(NamedTuple):
    query: tuple[int, int]  # row and column of the feature map
    entry: tuple[int, int]
    cosine: float


def qaconv_scores(matcher: Matcher, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """(Q, G) scores of (Q, C, H, W) against (G, C, H, W) feature maps."""
    weights = np.array(matcher.weights, np.float32)
    scores = np.empty((len(queries), len(gallery)), np.float32)
    for q, query in enumerate(queries.reshape(*queries.shape[:2], -1).astype(np.float32)):
        for g, entry in enumerate(gallery.reshape(*gallery.shape[:2], -1)):
            correlation = query.T @ entry.astype(np.float32)
            scores[q, g] = weights @ (correlation.max(axis=1) + correlation.max(axis=0))
    return scores + matcher.bias


def correspondences(query: np.ndarray, entry: np.ndarray) -> list[Correspondence]:
    """The locations of two (C, H, W) maps that are each other's best match, most alike first."""
    channels, _, width = query.shape
    a, b = (side.reshape(channels, -1).astype(np.float32) for side in (query, entry))
    correlation = a.T @ b
    forth, back = correlation.argmax(axis=1).tolist(), correlation.argmax(axis=0)
    found = [
        Correspondence(divmod(i, width), divmod(j, width), float(correlation[i, j]))
        for i, j in enumerate(forth)
        if back[j] == i
    ]
    return sorted(found, key=lambda link: -link.cosine)

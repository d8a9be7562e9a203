"""Exact nearest neighbours by inner product, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

# Given a slice of the queries, returns their scores against the whole gallery. Higher is closer.
type Similarity = Callable[[slice], np.ndarray]

BLOCK_SCORES = 2**22


def cosine(queries: np.ndarray, gallery: np.ndarray) -> Similarity:
    """The similarity of unit-length rows."""
    return lambda rows: queries[rows] @ gallery.T


def blocks(queries: int, gallery: int) -> list[slice]:
    """Runs of queries whose scores against the whole gallery take a bounded amount of memory."""
    size = max(1, BLOCK_SCORES // max(1, gallery))
    return [slice(start, min(start + size, queries)) for start in range(0, queries, size)]


def top(scores: np.ndarray, k: int) -> np.ndarray:
    """The places of the `k` highest scores, best first. Of equal scores the earlier wins."""
    floor = np.partition(scores, -k)[-k] if k < len(scores) else -np.inf
    best = np.flatnonzero(scores >= floor)
    return best[np.argsort(-scores[best], kind="stable")[:k]]


def nearest(queries: np.ndarray, gallery: np.ndarray, k: int) -> np.ndarray:
    """(Q, min(k, G)) row numbers of `gallery`, best first."""
    k = min(k, len(gallery))
    found = np.empty((len(queries), k), np.intp)
    for rows in blocks(len(queries) if k else 0, len(gallery)):
        for at, row in enumerate(queries[rows] @ gallery.T, rows.start):
            found[at] = top(row, k)
    return found


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale the last axis to unit length. Zero rows stay zero."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)

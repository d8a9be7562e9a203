"""Grouping unlabelled embeddings into likely people."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from reid_sdk.matching.cameras import SAMPLE, fit_bias
from reid_sdk.matching.jaccard import jaccard_distances, reciprocal_features
from training.settings import Settings

OUTLIER = -1


class Clustering(Settings):
    k1: PositiveInt = 30
    k2: PositiveInt = 6
    eps: float = Field(0.6, gt=0, lt=1)
    samples: int = Field(4, ge=2)
    camera_normalisation: bool = False  # not in the paper

    def __call__(self, vectors: np.ndarray, cameras: Sequence[str | None]) -> np.ndarray:
        """Each vector's cluster, numbered from 0, or OUTLIER."""
        if self.camera_normalisation:
            vectors = without_camera_bias(vectors, cameras)
        near = jaccard_distances(reciprocal_features(vectors, self.k1, self.k2), self.eps)
        return dbscan(near, self.samples)


def dbscan(near: sparse.csr_matrix, samples: int) -> np.ndarray:
    """DBSCAN, given each point's distances within eps, its own 0 included.

    A border point joins its nearest core point, so the result does not depend on order.
    """
    core = np.diff(near.indptr) >= samples
    links = sparse.csr_matrix((np.ones_like(near.data), near.indices, near.indptr), near.shape)
    labels = np.full(len(core), OUTLIER)
    labels[core] = sparse.csgraph.connected_components(links[core][:, core], directed=False)[1]
    for point in np.flatnonzero(~core):
        own = slice(near.indptr[point], near.indptr[point + 1])
        neighbours = near.indices[own][np.argsort(near.data[own], kind="stable")]
        if core[neighbours].any():
            labels[point] = labels[neighbours[core[neighbours]][0]]
    return labels


def without_camera_bias(vectors: np.ndarray, cameras: Sequence[str | None]) -> np.ndarray:
    vectors, names = vectors.copy(), np.array(cameras, object)
    for camera in set(cameras) - {None}:
        own = vectors[names == camera]
        if bias := fit_bias(own[:SAMPLE], [None] * len(own[:SAMPLE])):
            vectors[names == camera] = bias.remove(own)
    return vectors

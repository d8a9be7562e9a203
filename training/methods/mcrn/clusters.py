"""Grouping unlabelled embeddings into likely people."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field, PositiveInt
from scipy import sparse

from reid_sdk.datasets import Sample
from reid_sdk.matching.cameras import SAMPLE, alike, fit_bias
from reid_sdk.matching.jaccard import Search, jaccard_distances, reciprocal_features
from reid_sdk.matching.nearest import blocks, nearest
from training.methods.mcrn.links import follow_tracks, link_cameras, numbered
from training.settings import Settings

OUTLIER = -1


class Clustering(Settings):
    k1: PositiveInt = 30
    k2: PositiveInt = 6
    eps: float = Field(0.6, gt=0, lt=1)
    samples: int = Field(4, ge=2)
    # The rest are not in the paper.
    camera_normalisation: bool = False
    fit_k1: bool = False  # lower k1 to the pictures that a person seems to have
    linking: bool = False
    fewest: int = Field(2, ge=2)  # clusters, to learn from

    def __call__(
        self, vectors: np.ndarray, target: Sequence[Sample], search: Search = nearest
    ) -> np.ndarray:
        """Each vector's cluster, numbered from 0, or OUTLIER. A sample's person is its track."""
        cameras = [sample.camera for sample in target]
        if self.camera_normalisation:
            vectors = without_camera_bias(vectors, cameras)
        clusters = self._dense(vectors, search)
        if not self.linking:
            return clusters
        tracks = numbered([sample.person for sample in target], None)
        groups = follow_tracks(numbered(clusters, OUTLIER), tracks)
        groups = link_cameras(vectors, groups, numbered(cameras, ""))
        shared = np.bincount(groups) > 1
        return np.where(shared, shared.cumsum() - 1, OUTLIER)[groups]

    def advice(self, clusters: np.ndarray) -> str:
        """For when they are too few."""
        if clusters.max() == OUTLIER:
            return (
                "DBSCAN found no cluster in the target: add more pictures of each person, "
                "raise method.clustering.eps or lower method.clustering.samples"
            )
        return (
            f"DBSCAN found only {clusters.max() + 1} of the {self.fewest} clusters that it takes: "
            "add more people, or lower method.clustering.k1 or method.clustering.eps"
        )

    def _dense(self, vectors: np.ndarray, search: Search) -> np.ndarray:
        k1, k2, samples = self.k1, self.k2, self.samples
        if self.fit_k1:
            some = vectors[:: -(-len(vectors) // SAMPLE)]
            k1 = min(k1, int(np.median(alike(some @ vectors.T).sum(axis=1))))
            if k1 < samples:  # any dense region would be look-alikes
                return np.full(len(vectors), OUTLIER)
            k2, samples = min(k2, max(1, k1 // 3)), min(samples, k1 // 3 + 1)
        features = reciprocal_features(vectors, k1, k2, search)
        return dbscan(jaccard_distances(features, self.eps), samples)


def nearest_on(
    device: torch.device, queries: np.ndarray, gallery: np.ndarray, k: int
) -> np.ndarray:
    """As `nearest`, but for the order of ties."""
    asked, held = (torch.from_numpy(side).to(device) for side in (queries, gallery))
    parts = (asked[rows] @ held.T for rows in blocks(len(asked), len(held)))
    return torch.cat([part.topk(min(k, len(held))).indices for part in parts]).cpu().numpy()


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

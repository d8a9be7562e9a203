"""The k-reciprocal Jaccard distance (Zhong et al., CVPR 2017), sparse. For re-ranking and MCRN."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from reid_sdk.matching.nearest import nearest

PAIRS_AT_ONCE = 2**14

Search = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # as `nearest`


def reciprocal_features(
    vectors: np.ndarray, k1: int, k2: int, search: Search = nearest
) -> sparse.csr_matrix:
    """(N, N): row i spreads a weight of 1 over i's expanded k1-reciprocal neighbours.

    A neighbourhood of k is the vector itself and its k nearest. `vectors` have unit length.
    """
    ranks = search(vectors, vectors, max(k1 + 1, k2))
    for row in np.flatnonzero(ranks[:, 0] != np.arange(len(ranks))):  # copies tie for first place
        ranks[row] = [row, *ranks[row][ranks[row] != row]][: ranks.shape[1]]
    wide, narrow = (_mutual(ranks[:, : k + 1]) for k in (k1, round(k1 / 2)))
    # j's narrow set joins i's wide set if j is in it, and over two thirds of that set already is.
    shared = (wide @ narrow.T).multiply(wide).tocsr()
    shared.data = (3 * shared.data > 2 * narrow.getnnz(axis=1)[shared.indices]).astype(np.float32)
    features = (wide + shared @ narrow).tocoo()
    features.eliminate_zeros()
    for start in range(0, features.nnz, PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        cosines = np.einsum("ij,ij->i", vectors[features.row[part]], vectors[features.col[part]])
        features.data[part] = np.exp(-(2 - 2 * cosines))
    features = sparse.diags(1 / np.asarray(features.sum(axis=1)).ravel()) @ features
    expansion = ranks[:, :k2]
    return (_members(expansion) @ features / expansion.shape[1]).tocsr()


def jaccard_distances(features: sparse.csr_matrix, within: float = 1.0) -> sparse.csr_matrix:
    """(N, N) distances that are at most `within`. Pairs that share no neighbour are left out."""
    columns = features.tocsc()
    indices, distances = [], []
    for row in range(features.shape[0]):
        distance = jaccard_row(features, columns, row)
        near = np.flatnonzero((distance <= within) & (distance < 1))
        indices.append(near.astype(np.int32))
        distances.append(distance[near])
    starts = np.cumsum([0, *map(len, indices)])
    return sparse.csr_matrix(
        (np.concatenate(distances), np.concatenate(indices), starts), features.shape
    )


def jaccard_row(features: sparse.csr_matrix, columns: sparse.csc_matrix, row: int) -> np.ndarray:
    """1 - sum(min) / sum(max) of one row against all. Rows sum to 1, so sum(max) = 2 - sum(min)."""
    own = slice(features.indptr[row], features.indptr[row + 1])
    # By hand, since SciPy takes longer to check an index than to apply it.
    starts = columns.indptr[features.indices[own]]
    counts = columns.indptr[features.indices[own] + 1] - starts
    others = np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)
    minima = np.minimum(columns.data[others], np.repeat(features.data[own], counts))
    overlap = np.bincount(columns.indices[others], minima, features.shape[0]).astype(np.float32)
    return np.maximum(0, 1 - overlap / (2 - overlap))


def reranked_scores(
    query: np.ndarray, shortlist: np.ndarray, k1: int = 20, k2: int = 6, mix: float = 0.3
) -> np.ndarray:
    """`mix` of the cosine, and the rest Jaccard similarity, of one query to each of `shortlist`."""
    features = reciprocal_features(np.vstack([query, shortlist]), k1, k2)
    jaccard = jaccard_row(features, features.tocsc(), 0)[1:]
    return mix * (shortlist @ query) + (1 - mix) * (1 - jaccard)


def _members(ranks: np.ndarray) -> sparse.csr_matrix:
    count, k = ranks.shape
    ones = np.ones(ranks.size, np.float32)
    return sparse.csr_matrix((ones, ranks.flatten(), np.arange(count + 1) * k), (count, count))


def _mutual(ranks: np.ndarray) -> sparse.csr_matrix:
    members = _members(ranks)
    return members.multiply(members.T).tocsr()

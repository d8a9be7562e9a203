import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk.matching.jaccard import jaccard_distances, reciprocal_features, reranked_scores
from reid_sdk.matching.nearest import unit
from tests.support import unit_vectors


def clustered(count, seed):
    centres = unit_vectors(5, 12, seed)[np.arange(count) % 5]
    return unit(centres + 0.8 * unit_vectors(count, 12, seed + 1))


def dense_jaccard(vectors, k1, k2):
    """Zhong et al.'s equations, with sets."""
    distances = ((vectors[:, None] - vectors) ** 2).sum(axis=2)
    ranks = np.argsort(distances, axis=1).tolist()

    def reciprocal(p, k):
        return {g for g in ranks[p][: k + 1] if p in ranks[g][: k + 1]}

    features = np.zeros_like(distances)
    for p in range(len(vectors)):
        own = reciprocal(p, k1)
        halves = (reciprocal(q, round(k1 / 2)) for q in own)
        members = list(own.union(*(h for h in halves if 3 * len(h & own) > 2 * len(h))))
        features[p, members] = np.exp(-distances[p, members]) / np.exp(-distances[p, members]).sum()
    features = np.array([features[row[:k2]].mean(axis=0) for row in ranks])
    pairs = features[:, None], features
    return 1 - np.minimum(*pairs).sum(axis=2) / np.maximum(*pairs).sum(axis=2)


def filled(distances):
    pairs, dense = distances.tocoo(), np.ones(distances.shape)
    dense[pairs.row, pairs.col] = pairs.data
    return dense


@given(st.integers(1, 50), st.integers(1, 30), st.integers(1, 7), st.integers(0, 100))
def test_the_sparse_distance_equals_the_dense_formula(count, k1, k2, seed):
    vectors = clustered(count, seed)
    distances = jaccard_distances(reciprocal_features(vectors, k1, k2))
    np.testing.assert_allclose(filled(distances), dense_jaccard(vectors, k1, k2), atol=1e-5)


def test_a_radius_keeps_just_the_pairs_within_it_and_each_point_itself():
    vectors = clustered(60, 0)
    near = filled(jaccard_distances(reciprocal_features(vectors, 8, 3), 0.6)) < 1
    assert (near == (dense_jaccard(vectors, 8, 3) <= 0.6)).all()
    assert near.diagonal().all()


def test_many_copies_of_one_vector_stay_finite():
    vectors = np.vstack([clustered(1, 0).repeat(30, axis=0), clustered(10, 5)])
    distances = filled(jaccard_distances(reciprocal_features(vectors, 6, 3)))
    assert np.isfinite(distances).all()
    assert distances[:30, :30].max() < 0.6


@pytest.mark.parametrize("count", [2, 60])
def test_reranking_mixes_the_cosine_with_the_dense_formula(count):
    vectors = clustered(count, 3)
    expected = 0.3 * vectors @ vectors[0] + 0.7 * (1 - dense_jaccard(vectors, 20, 6)[0])
    np.testing.assert_allclose(reranked_scores(vectors[0], vectors[1:]), expected[1:], atol=1e-5)

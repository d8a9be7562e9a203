import numpy as np
import pytest

from reid_sdk.matching.nearest import unit
from reid_sdk.matching.site_space import WITHIN_RIDGE, SiteSpace
from tests.reid_sdk.matching.test_open_set import pictures


def test_it_equals_dense_whitening_by_the_scatter_within_people():
    rng, people = np.random.default_rng(0), np.arange(200) % 10
    vectors = rng.normal(1, 1, (10, 16))[people] + rng.normal(0, np.linspace(0.1, 2, 16), (200, 16))
    space = SiteSpace.within_people(vectors, people)
    scatter = sum(19 * np.cov(vectors[people == one].T) for one in range(10))
    metric = np.linalg.inv(scatter + WITHIN_RIDGE * np.trace(scatter) / 16 * np.eye(16))
    products = (vectors - space.mean) @ metric @ (vectors - space.mean).T
    lengths, projected = np.sqrt(np.diag(products)), space.project(vectors)
    expected = products / np.outer(lengths, lengths)
    np.testing.assert_allclose(projected @ projected.T, expected, atol=1e-5)


@pytest.mark.parametrize("bias", [0, 1.5])
def test_the_mean_of_a_few_people_leaves_new_strangers_near_zero(bias):
    few, others = pictures(8, 6, 0, bias).reshape(-1, 256), pictures(200, 1, 1, bias)[:, 0]
    projected = SiteSpace.within_people(few, np.arange(48) // 6).project(others)
    assert np.median(projected @ projected.T) == pytest.approx(0, abs=0.03 + 0.06 * bias)


def test_agreement_is_the_length_of_the_mean_of_centred_crops():
    crops, space = (
        pictures(1, 50, 0, bias=1.5)[0],
        SiteSpace(0.75 * np.eye(256)[-1], np.eye(0, 256)),
    )
    expected = np.linalg.norm(unit(crops - space.mean).mean(axis=0))
    assert space.agreement(crops.mean(axis=0)) == pytest.approx(expected, abs=0.01)

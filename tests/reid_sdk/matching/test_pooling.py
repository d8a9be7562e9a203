import numpy as np
import pytest

from reid_sdk.matching.pooling import MOST_VIEWS, pool_views


def test_a_view_is_the_weighted_mean_of_one_seconds_crops():
    offsets, weights = np.array([7.5, 8.0, 8.6, 9.7, 11.9]), np.array([1, 3, 0.5, 0, 2])
    views = pool_views(offsets, weights, np.eye(5, dtype=np.float32))
    assert views.tolist() == [[0.25, 0.75, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize("seconds", [0, 3, 63, 64, 5_000])
def test_every_crop_is_in_one_of_a_bounded_number_of_views(seconds):
    rng = np.random.default_rng(seconds)
    offsets, weights = rng.uniform(0, seconds, 300), rng.uniform(0.1, 1, 300)
    views = pool_views(offsets, weights, np.eye(300, dtype=np.float32))
    assert len(views) <= min(MOST_VIEWS, seconds + 1)
    assert (np.count_nonzero(views, axis=0) == 1).all()
    np.testing.assert_allclose(views.sum(axis=1), 1, atol=1e-5)

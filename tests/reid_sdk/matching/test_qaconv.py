from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from reid_sdk.matching import qaconv
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.qaconv import correspondences, qaconv_scores
from reid_sdk.model.manifest import Matcher


def drawn(count, shape, seed=0):
    channels, height, width = shape
    rng = np.random.default_rng(seed)
    maps = unit(rng.standard_normal((count, height, width, channels), np.float32))
    matcher = Matcher(shape=shape, weights=rng.standard_normal(height * width).tolist(), bias=-3)
    return matcher, np.ascontiguousarray(maps.transpose(0, 3, 1, 2))


def unchunked(matcher, queries, gallery):
    a, b = (m.reshape(len(m), m.shape[1], len(matcher.weights)) for m in (queries, gallery))
    correlation = a.astype(np.float32).swapaxes(1, 2)[:, None] @ b.astype(np.float32)
    return (correlation.max(axis=3) + correlation.max(axis=2)) @ matcher.weights + matcher.bias


@given(
    st.integers(0, 40),
    st.integers(0, 40),
    st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(1, 4)),
    st.sampled_from([np.float16, np.float32, np.float64]),
    st.sampled_from([1, 4_000, 2**20]),
)
def test_any_tiling_equals_the_formula(queries, gallery, shape, dtype, tile_bytes):
    matcher, maps = drawn(queries + gallery, shape)
    sides = np.split(maps.astype(dtype), [queries])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(qaconv, "TILE_BYTES", tile_bytes)
        scores = qaconv_scores(matcher, *sides)
    np.testing.assert_allclose(scores, unchunked(matcher, *sides), atol=1e-4)


def test_500_maps_of_the_papers_size_from_disk_and_from_several_threads(tmp_path):
    matcher, maps = drawn(500, (128, 24, 8))
    np.save(tmp_path / "maps.npy", maps.astype(np.float16))
    gallery = np.load(tmp_path / "maps.npy", mmap_mode="r")
    with threadpool_limits(3), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        rows = list(pool.map(lambda q: qaconv_scores(matcher, q[None], gallery)[0], maps[:2]))
        assert threadpool_info() == before
    np.testing.assert_allclose(rows, unchunked(matcher, maps[:2], gallery), atol=1e-4)


def test_every_finite_half_widens_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert qaconv._widen(halves).tobytes() == halves.astype(np.float32).tobytes()


def test_correspondences_follow_a_shift_and_put_a_shared_background_last():
    _, (query, other, stranger) = drawn(3, (64, 6, 3))
    other[:, 2:] = query[:, :4]
    stranger[:, 0] = query[:, 0]
    links = correspondences(query, other, [stranger])
    assert {(link.query, link.entry) for link in links[:9]} == {
        ((row, column), (row + 2, column)) for row in (1, 2, 3) for column in range(3)
    }
    assert sum(link.cosine > 0.99 for link in links) == 12

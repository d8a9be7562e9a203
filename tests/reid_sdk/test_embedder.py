import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.timing import drawn_frame
from reid_sdk.images.figures import draw_figure
from tests.small_models import small_model
from tests.support import python

FIGURES = [draw_figure(n) for n in range(33)]


@pytest.fixture(scope="module")
def singly(shared_reid):
    return np.vstack([shared_reid.embed(figure) for figure in FIGURES])


@pytest.mark.parametrize("count", [0, 1, 8, 9, 16, 17, 33])
def test_any_number_of_crops_comes_back_in_order(shared_reid, singly, count):
    np.testing.assert_allclose(shared_reid.embed(FIGURES[:count]), singly[:count], atol=1e-5)


def test_a_long_stream_comes_back_in_order(shared_reid, singly):
    np.testing.assert_allclose(shared_reid.embed(FIGURES * 9), np.tile(singly, (9, 1)), atol=1e-5)


def test_a_generator_may_reuse_its_buffer(shared_reid, singly):
    def frames():
        buffer = np.empty_like(FIGURES[0])
        for figure in FIGURES:
            buffer[:] = figure
            yield buffer

    np.testing.assert_allclose(shared_reid.embed(frames()), singly, atol=1e-5)


def test_an_endless_stream_is_read_only_a_little_ahead(shared_reid):
    taken = itertools.count()
    next(shared_reid.embedder.batches(FIGURES[0] for _ in taken))
    assert next(taken) <= 128 * os.cpu_count()


def test_threads_get_their_own_rows(shared_reid, singly):
    with ThreadPoolExecutor(6) as pool:
        for start, rows in enumerate(pool.map(lambda n: shared_reid.embed(FIGURES[n:]), range(33))):
            np.testing.assert_allclose(rows, singly[start:], atol=1e-5)


def test_the_first_call_of_a_process_may_be_a_large_one():
    crops = "numpy.ones((64, 9, 9, 3), 'u1')"
    code = f"import numpy, reid_sdk; print(len(reid_sdk.ReIdentifier().embed({crops})))"
    assert python("-c", code).stdout == "64\n"


def test_closing_during_calls_ends_them_with_our_error(reid):
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(reid.embed, itertools.repeat(FIGURES[0])) for _ in range(2)]
        reid.embed(FIGURES)
        reid.close()
        assert all(isinstance(call.exception(), ReidError) for call in calls)


def test_black_white_and_noise_are_finite(shared_reid):
    noise = np.random.default_rng(0).integers(0, 256, (128, 64, 3), np.uint8)
    rows = shared_reid.embed([0 * noise, 0 * noise + 255, noise, noise[:1, :1]])
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-4)


def test_a_box_embeds_the_same_alone_and_among_many(shared_reid):
    frame, boxes = drawn_frame(50)
    alone = np.vstack([shared_reid.embed_boxes(frame, box) for box in boxes])
    np.testing.assert_allclose(shared_reid.embed_boxes(frame, boxes), alone, atol=1e-5)


def test_a_kept_feature_map_does_not_keep_its_batch():
    with closing(Embedder(small_model(), "cpu")) as embedder:
        batch = next(embedder.batches(FIGURES))
    assert np.array_equal(batch.feature_map(0), batch.outputs[1][0])
    assert batch.feature_map(0).base is None

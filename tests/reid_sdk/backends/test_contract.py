"""What every backend must do."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.backends import BACKENDS, ON_GPU, open_backend
from reid_sdk.backends.base import UnavailableError
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.reference import LEAST_AGREEMENT
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from tests.gpu import needs_gpu, simulate_gpu
from tests.small_models import figures, small_model, small_network

DEVICES = [pytest.param(name, marks=[needs_gpu] * (name in ON_GPU)) for name in BACKENDS]


def tolerance(device):
    return 3e-2 if device == "cpu-bf16" else 3e-3  # a GPU may multiply FP32 in TF32


@pytest.fixture(params=[*DEVICES, "stand-in"])
def device(request, monkeypatch, tmp_path, tmp_path_factory):
    if request.param == "stand-in":
        simulate_gpu(monkeypatch, tmp_path / "engines")
        return "tensorrt"
    if request.param == "cpu-bf16":
        try:
            open_backend(small_model(), "cpu-bf16").close()
        except UnavailableError as error:
            pytest.skip(str(error))
    monkeypatch.setenv("REID_ENGINE_CACHE", str(tmp_path_factory.getbasetemp() / "engines"))
    return request.param


@pytest.mark.parametrize("gated", [False, True])
def test_every_size_of_batch_gives_every_output(device, gated):
    with closing(open_backend(small_model(gated=gated), device)) as backend:
        assert backend.device == device
        crops = figures(backend.batch)
        expected = small_network(crops[..., ::-1] / 255, gated=gated)
        results = {count: backend.run(crops[:count]) for count in range(backend.batch, 0, -1)}
    for count, outputs in results.items():  # only now, so a reused or freed buffer would show
        for found, wanted in zip(outputs, expected, strict=True):
            assert found.dtype == np.float32
            np.testing.assert_allclose(found, wanted[:count], atol=tolerance(device))


def test_any_number_of_crops_comes_back_in_order(device):
    crops = figures(33)
    with closing(Embedder(small_model(), device)) as embedder:
        singles = np.concatenate([embedder.embed(crop) for crop in crops])
        for count in (0, 1, 8, 9, 33):
            found = embedder.embed(crops[:count])
            assert found.shape == (count, 16)
            np.testing.assert_allclose(found, singles[:count], atol=tolerance(device))
        many = embedder.embed([*crops] * 5)
    np.testing.assert_allclose(many, np.tile(singles, (5, 1)), atol=tolerance(device))


def test_threads_get_their_own_answers(device):
    crops = figures(24)
    with closing(open_backend(small_model(), device)) as backend, ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda part: backend.run(part)[0], np.split(crops, 8) * 10)
        found = np.concatenate(list(found))
    expected = small_network(crops[..., ::-1] / 255)[0]
    np.testing.assert_allclose(found, np.tile(expected, (10, 1)), atol=tolerance(device))


def test_a_backend_can_be_dropped_without_closing(device):
    for _ in range(3):
        [vectors, _] = open_backend(small_model(), device).run(figures(2))
        gc.collect(0)
        assert np.isfinite(vectors).all()


@pytest.mark.parametrize("name", ["default", "default-fp16"])
def test_the_bundled_files_hold_at_extremes_and_search_another_backends_gallery(device, name):
    noise = np.random.default_rng(0).integers(0, 256, (128, 64, 3), np.uint8)
    extremes = [np.zeros_like(noise), np.full_like(noise, 255), noise]
    people = [draw_figure(person) for person in range(6)]
    with ReIdentifier(name, device=device) as reid, ReIdentifier(device="cpu") as other:
        np.testing.assert_allclose(
            np.linalg.norm(reid.embed(extremes), axis=1), 1, atol=tolerance(device)
        )
        other.gallery.add([str(n) for n in range(6)], other.embed(people))
        best = [matches[0] for matches in other.gallery.search(reid.embed(people), k=1)]
    assert [match.name for match in best] == [str(n) for n in range(6)]
    assert min(match.score for match in best) > LEAST_AGREEMENT["int8"]


def test_a_gallery_file_opens_on_another_backend_and_precision(device, tmp_path):
    with ReIdentifier(device="cpu", gallery=tmp_path / "g.db") as reid:
        for person in range(3):
            reid.enroll(f"p{person}", draw_figure(person))
    half = ModelFile.load("default-fp16")
    with ReIdentifier(half, device=device, gallery=tmp_path / "g.db") as reid:
        assert reid.search(draw_figure(1), k=1)[0][0].name == "p1"

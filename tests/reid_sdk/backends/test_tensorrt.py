"""The engine cache and the GPU's memory, with TensorRT's own builder and a stand-in GPU."""

import errno
import gc
from unittest.mock import Mock

import pytest

from reid_sdk.backends import engines, nvidia, open_backend
from reid_sdk.errors import DeviceError, ModelError
from tests.gpu import simulate_gpu, tensorrt
from tests.small_models import figures, small_model


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    return simulate_gpu(monkeypatch, tmp_path / "engines")


def builds_for(gpu, model):
    before = gpu.builds
    backend = open_backend(model, "tensorrt")
    assert backend.run(figures(1))[0].any()
    backend.close()
    return gpu.builds - before


def test_an_engine_is_kept_for_its_weights_gpu_and_version(gpu, monkeypatch, tmp_path):
    model = small_model()
    assert [builds_for(gpu, model) for _ in range(2)] == [1, 0]
    assert (tmp_path / "engines").stat().st_mode & 0o077 == 0
    assert builds_for(gpu, model.with_manifest(name="calibrated again")) == 0
    assert builds_for(gpu, small_model(gain=2)) == 1
    monkeypatch.setattr(nvidia, "gpus", lambda: (nvidia.Gpu(0, "Another", (9, 0)),))
    assert builds_for(gpu, model) == 1
    monkeypatch.setattr(tensorrt(), "version", "TensorRT 99")
    assert [builds_for(gpu, model) for _ in range(2)] == [1, 0]


def test_an_engine_that_is_damaged_or_refused_is_rebuilt(gpu, tmp_path):
    builds_for(gpu, small_model())
    [kept] = (tmp_path / "engines").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert [builds_for(gpu, small_model()) for _ in range(2)] == [1, 0]
    gpu.plans.clear()
    assert [builds_for(gpu, small_model()) for _ in range(2)] == [1, 0]


def test_a_cache_that_cannot_be_written_costs_only_time(gpu, tmp_path):
    (tmp_path / "engines").write_text("a file")
    assert [builds_for(gpu, small_model()) for _ in range(2)] == [1, 1]


def test_a_full_disk_costs_only_time(gpu, monkeypatch):
    monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    assert [builds_for(gpu, small_model()) for _ in range(2)] == [1, 1]


def test_closing_dropping_or_failing_gives_everything_back(gpu):
    def held():
        gc.collect()
        return len(gpu.driver.memory) + len(gpu.driver.streams) + gpu.driver.retained

    backend = open_backend(small_model(), "tensorrt")
    assert held()
    backend.close()
    assert not held()
    open_backend(small_model(), "tensorrt")
    assert not held()
    gpu.driver.room = 7
    with pytest.raises(DeviceError, match="OUT_OF_MEMORY"):
        open_backend(small_model(), "tensorrt")
    assert not held()


def test_a_graph_that_tensorrt_refuses_is_named():
    graph = small_model().graph()
    graph.graph.node[1].op_type = "Unheard"
    with pytest.raises(ModelError, match=r"site\.onnx: .* cannot parse it"):
        tensorrt().build(graph.SerializeToString(), [engines.Profile(1, 1)], "site.onnx")


def test_a_tensorrt_older_than_jetpack_6_1s_is_refused():
    with pytest.raises(DeviceError, match=r"8\.6\.2 is too old.*JetPack 6\.1"):
        engines.TensorRt(type("Api", (), {"__version__": "8.6.2"}), "TensorRT")

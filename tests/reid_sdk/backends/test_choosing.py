"""A device that is named runs there or raises, and "auto" keeps its order."""

import ctypes
import sys
from types import SimpleNamespace

import pytest

from reid_sdk import ReIdentifier
from reid_sdk.backends import nvidia, open_backend
from reid_sdk.errors import DeviceError
from tests.gpu import needs_gpu, simulate_gpu, tensorrt
from tests.small_models import small_model

without_gpu = pytest.mark.skipif(bool(nvidia.gpus()), reason="there is a GPU")


@pytest.fixture
def unusable_gpu(monkeypatch):
    """The driver lists a GPU, and no runtime can reach it."""
    if nvidia.gpus():
        pytest.skip("there is a real GPU")
    monkeypatch.setattr(nvidia, "gpus", lambda: (nvidia.Gpu(0, "Stand-in", (8, 7)),))


@without_gpu
@pytest.mark.parametrize(("device", "extra"), [("cuda", "gpu"), ("tensorrt:0", "tensorrt")])
def test_a_gpu_that_is_not_there_says_what_to_install(device, extra):
    with pytest.raises(DeviceError, match=f"driver and reid-sdk's '{extra}' extra"):
        ReIdentifier(device=device)


@pytest.mark.parametrize("device", ["gpu", "CPU", "", "cpu:0", "cuda:", "cuda:-1", None, 0])
def test_an_unknown_device_lists_the_known_ones(device):
    with pytest.raises(DeviceError, match="choose from auto, tensorrt, cuda, cpu, cpu-bf16"):
        open_backend(small_model(), device)


def test_cuda_never_runs_on_the_cpu_in_secret(unusable_gpu):
    with pytest.raises(DeviceError, match=r"onnxruntime-gpu\[cuda,cudnn\]"):
        open_backend(small_model(), "cuda")
    with pytest.raises(DeviceError, match="the GPUs are 0 to 0"):
        open_backend(small_model(), "cuda:1")


def test_auto_logs_each_runtime_that_fails(unusable_gpu, warnings):
    assert open_backend(small_model()).device == "cpu"
    assert any(line.startswith("Not using cuda") for line in warnings)


def test_auto_passes_over_runtimes_that_are_not_installed(unusable_gpu, warnings, monkeypatch):
    for name in ("tensorrt", "onnxruntime"):
        monkeypatch.setitem(sys.modules, f"reid_sdk.backends.{name}", None)
    assert open_backend(small_model()).device == "cpu"
    assert not warnings
    with pytest.raises(DeviceError, match="'gpu' extra"):
        open_backend(small_model(), "onnxruntime")


def test_auto_takes_tensorrt_first(monkeypatch, tmp_path):
    simulate_gpu(monkeypatch, tmp_path)
    assert open_backend(small_model()).device == "tensorrt"


@needs_gpu
def test_auto_takes_a_real_gpu(monkeypatch, tmp_path):
    tensorrt()
    monkeypatch.setenv("REID_ENGINE_CACHE", str(tmp_path))
    assert open_backend(small_model()).device == "tensorrt"


@pytest.mark.parametrize(("status", "count"), [(0, 2), (100, 0)])
def test_the_drivers_answers_are_read(monkeypatch, status, count):
    def answer(pointer, value):
        pointer[0] = value

    driver = SimpleNamespace(
        cuInit=lambda flags: status,
        cuDeviceGetCount=lambda out: answer(out, 2),
        cuDriverGetVersion=lambda out: answer(out, 12060),
        cuDeviceGet=answer,
        cuDeviceGetName=lambda out, size, gpu: setattr(out, "value", b"Orin %d" % gpu.value),
        cuDeviceGetAttribute=lambda out, attribute, gpu: answer(out, {75: 8, 76: 7}[attribute]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    expected = tuple(nvidia.Gpu(n, f"Orin {n}", (8, 7), 12) for n in range(count))
    assert nvidia.gpus.__wrapped__() == expected


@pytest.fixture
def warnings(monkeypatch):
    lines = []
    monkeypatch.setattr("reid_sdk.backends.log.warning", lambda text, *v: lines.append(text % v))
    return lines

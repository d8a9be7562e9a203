"""The runtimes. Each is imported only when a model is opened on it."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

from reid_sdk.backends import nvidia
from reid_sdk.backends.base import Backend, Network, UnavailableError
from reid_sdk.errors import DeviceError, ReidError
from reid_sdk.extras import needs_extra
from reid_sdk.model import ModelFile

__all__ = ["BACKENDS", "ON_GPU", "Backend", "Network", "open_backend"]

log = logging.getLogger(__name__)


def _tensorrt(model: Network, index: int) -> Backend:
    gpu = nvidia.require_gpu(index, "tensorrt", extra="tensorrt")
    with needs_extra("tensorrt", UnavailableError):
        from reid_sdk.backends.tensorrt import TensorRtBackend

    return TensorRtBackend(model, gpu)


def _cuda(model: Network, index: int) -> Backend:
    return _onnxruntime(model, index, nvidia.require_gpu(index, "cuda", extra="gpu"))


def _openvino(model: Network, index: int, *, bf16: bool = False) -> Backend:
    from reid_sdk.backends.openvino import FrameBackend, OpenVinoBackend

    return (OpenVinoBackend if model.batched else FrameBackend.from_onnx)(model, bf16=bf16)


def _onnxruntime(model: Network, index: int, gpu: nvidia.Gpu | None = None) -> Backend:
    with needs_extra("gpu", UnavailableError):
        from reid_sdk.backends.onnxruntime import OnnxRuntimeBackend

    return OnnxRuntimeBackend(model, gpu)


BACKENDS: dict[str, Callable[[Network, int], Backend]] = {
    "tensorrt": _tensorrt,
    "cuda": _cuda,
    "cpu": _openvino,
    "cpu-bf16": partial(_openvino, bf16=True),
    "onnxruntime": _onnxruntime,
}
ON_GPU = ("tensorrt", "cuda")  # in the order that "auto" tries them, before "cpu"
GPU_PACKAGES = ("cuda", "onnxruntime")  # one of which each of them imports


def open_backend(model: ModelFile | Network, device: str = "auto") -> Backend:
    """Run on `device`, such as "cpu" or "cuda:1", or raise. Only "auto" chooses."""
    network = Network.of(model) if isinstance(model, ModelFile) else model
    if device == "auto":
        return _first_that_works(network)
    name, index = parse_device(device)
    return BACKENDS[name](network, index)


def parse_device(device: str) -> tuple[str, int]:
    """One of `BACKENDS`, and which GPU."""
    numbered = re.fullmatch(rf"({'|'.join(ON_GPU)}):([0-9]{{1,4}})", str(device))
    name, index = (numbered[1], int(numbered[2])) if numbered else (device, 0)
    if name not in BACKENDS:
        raise DeviceError(f"no device {device!r}: choose from auto, {', '.join(BACKENDS)}")
    return name, index


def _first_that_works(model: Network) -> Backend:
    """A runtime that is not installed is passed over. One that is, and fails, is logged."""
    installed = any(map(find_spec, GPU_PACKAGES))  # waking a GPU's driver can take a second
    for name in ON_GPU if installed and nvidia.gpus() else ():
        try:
            return BACKENDS[name](model, 0)
        except UnavailableError:
            continue
        except ReidError as error:
            log.warning("Not using %s: %s. reid doctor may name the cure.", name, error)
    if model.tolerates_bf16:
        with suppress(UnavailableError):
            return BACKENDS["cpu-bf16"](model, 0)
    return BACKENDS["cpu"](model, 0)

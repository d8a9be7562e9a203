"""ONNX Runtime, on an NVIDIA GPU or on the CPU."""

from __future__ import annotations

import sys
import threading
from contextlib import redirect_stdout

import numpy as np
import onnxruntime as ort

from reid_sdk.backends.base import Network
from reid_sdk.backends.crop_input import CROPS, taking_crops
from reid_sdk.backends.nvidia import Gpu
from reid_sdk.errors import DeviceError, ModelError, one_line

CUDA = "CUDAExecutionProvider"
CUDA_LIBRARIES = "pip install 'onnxruntime-gpu[cuda,cudnn]'"
FATAL_ONLY = 4  # whatever it would log as an error, it also raises


class OnnxRuntimeBackend:
    streams = 2  # so that one pass copies while the other computes

    def __init__(self, model: Network, gpu: Gpu | None) -> None:
        self.device, batch = ("cuda", 32) if gpu else ("onnxruntime", 8)
        self.batch = self.largest = batch if model.batched else 1
        self._memory = ("cuda", gpu.index) if gpu else ("cpu", 0)
        self._session = _open_session(model, gpu)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._turns = threading.Semaphore(self.streams)
        self.run(np.zeros((1, *model.size, 3), np.uint8))  # cuDNN loads in the first pass

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        with self._turns:
            try:
                binding = self._session.io_binding()
                binding.bind_cpu_input(CROPS, crops)
                for name in self._outputs:
                    binding.bind_output(name, *self._memory)
                self._session.run_with_iobinding(binding)
                return [np.array(output) for output in binding.copy_outputs_to_cpu()]
            except Exception as error:  # its errors have no base class of their own
                raise DeviceError(f"{self.device} failed: {one_line(error)}") from error

    def close(self) -> None:
        del self._session


def _open_session(model: Network, gpu: Gpu | None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # decoding needs cores
    providers: list[object] = ["CPUExecutionProvider"]
    if gpu:
        if CUDA not in ort.get_available_providers():
            raise DeviceError(
                f"this ONNX Runtime is built without CUDA: uninstall it, and {CUDA_LIBRARIES}"
            )
        with redirect_stdout(sys.stderr):  # it prints what it cannot find
            ort.preload_dlls()
        # An exhaustive search would run again for every new number of crops.
        providers.insert(0, (CUDA, {"device_id": gpu.index, "cudnn_conv_algo_search": "HEURISTIC"}))
    try:
        session = ort.InferenceSession(taking_crops(model), options, providers, enable_fallback=0)
    except Exception as error:
        origin, reason = model.origin, one_line(error)
        if gpu:
            cure = f"for CUDA, {CUDA_LIBRARIES}"
            raise DeviceError(f"cuda cannot load {origin}: {reason}; {cure}") from error
        raise ModelError(f"{origin}: ONNX Runtime cannot load it: {reason}") from error
    session.disable_fallback()
    if gpu and CUDA not in session.get_providers():  # it would run on the CPU, and only log that
        raise DeviceError(f"ONNX Runtime cannot start CUDA on {gpu.name}: {CUDA_LIBRARIES}")
    return session

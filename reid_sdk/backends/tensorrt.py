"""TensorRT 10 or 11 on an NVIDIA GPU."""

from __future__ import annotations

import weakref
from queue import SimpleQueue
from typing import Any

import numpy as np

from reid_sdk.backends import cuda
from reid_sdk.backends.crop_input import CROPS, taking_crops
from reid_sdk.backends.engines import Profile, cached_engine, load_tensorrt
from reid_sdk.backends.nvidia import Gpu
from reid_sdk.errors import DeviceError
from reid_sdk.model import ModelFile

PROFILES = (Profile(usual=2, largest=8), Profile(usual=32, largest=32))  # a frame's boxes; files


class TensorRtBackend:
    device = "tensorrt"
    batch = PROFILES[-1].largest
    streams = 2  # so that one pass copies while the other computes

    def __init__(self, model: ModelFile, gpu: Gpu) -> None:
        trt = load_tensorrt()
        self._context = cuda.Context(gpu.index)
        self._release = weakref.finalize(self, self._context.close)
        self._release.atexit = False  # threads may still be running then
        self._idle: SimpleQueue[_Lane] = SimpleQueue()
        outputs = [output.name for output in model.graph().graph.output]
        with self._context.current():
            try:
                runtime = trt.api.Runtime(trt.logger)
            except TypeError as error:  # how the bindings report a null pointer
                raise DeviceError(f"{trt.version} cannot start: {trt.complaint()}") from error
            load = runtime.deserialize_cuda_engine
            engine = cached_engine(taking_crops(model), PROFILES, gpu, model.origin, load)
            # They must be freed in the reverse order of their making, and inside the context.
            self._context.held.callback([runtime, engine].clear)
            for _ in range(self.streams):
                self._idle.put(_Lane(engine, outputs, self._context))

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        lane = self._idle.get()
        try:
            with self._context.current():
                return lane.run(crops)
        finally:
            self._idle.put(lane)

    def close(self) -> None:
        del self._idle
        self._release()


class _Lane:
    """What one pass needs to itself: a stream, buffers, and an execution for each profile."""

    def __init__(self, engine: Any, outputs: list[str], context: cuda.Context) -> None:
        def buffer(name: str, dtype: type[np.generic]) -> cuda.Buffer:
            shape = (TensorRtBackend.batch, *tuple(engine.get_tensor_shape(name))[1:])
            return cuda.Buffer(context, shape, dtype)

        self._stream = cuda.Stream(context)
        self._crops = buffer(CROPS, np.uint8)
        self._outputs = {name: buffer(name, np.float32) for name in outputs}
        self._executions: list[Any] = []
        context.held.callback(self._executions.clear)
        for number in range(len(PROFILES)):
            execution = engine.create_execution_context()
            _check(execution is not None)
            _check(execution.set_optimization_profile_async(number, int(self._stream.handle)))
            for name, memory in {CROPS: self._crops, **self._outputs}.items():
                _check(execution.set_tensor_address(name, int(memory.on_device)))
            self._executions.append(execution)
        self._stream.wait()

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        count = len(crops)
        execution = self._executions[sum(count > profile.largest for profile in PROFILES)]
        self._crops.array[:count] = crops
        self._crops.upload(count, self._stream)
        _check(execution.set_input_shape(CROPS, crops.shape))
        _check(execution.execute_async_v3(int(self._stream.handle)))
        for output in self._outputs.values():
            output.download(count, self._stream)
        self._stream.wait()
        return [output.array[:count].copy() for output in self._outputs.values()]


def _check(succeeded: bool) -> None:
    if not succeeded:
        raise DeviceError(f"TensorRT failed: {load_tensorrt().complaint()}")

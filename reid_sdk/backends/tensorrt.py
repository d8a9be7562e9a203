"""TensorRT 10 or 11 on an NVIDIA GPU."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np

from reid_sdk.backends import cuda
from reid_sdk.backends.base import Network
from reid_sdk.backends.crop_input import CROPS, taking_crops
from reid_sdk.backends.engines import Profile, cached_engine, load_tensorrt
from reid_sdk.backends.nvidia import Gpu
from reid_sdk.errors import DeviceError

PROFILES = (Profile(usual=2, largest=8), Profile(usual=32, largest=32))  # a frame's boxes; files
ONE_FRAME = (Profile(usual=1, largest=1),)


class TensorRtBackend:
    device = "tensorrt"
    streams = 2  # so that one pass copies while the other computes

    def __init__(self, model: Network, gpu: Gpu) -> None:
        trt, profiles = load_tensorrt(), PROFILES if model.batched else ONE_FRAME
        self.batch = self.largest = profiles[-1].largest
        self._context = cuda.Context(gpu.index)
        self._release = weakref.finalize(self, self._context.close)
        self._release.atexit = False  # threads may still be running then
        self._idle: SimpleQueue[_Lane] = SimpleQueue()
        outputs = [output.name for output in model.graph().graph.output]
        with self._context.current():
            runtime = trt.start(trt.api.Runtime)
            load = runtime.deserialize_cuda_engine
            engine = cached_engine(taking_crops(model), profiles, gpu, model.origin, load)
            # They must be freed in the reverse order of their making, and inside the context.
            self._context.held.callback([runtime, engine].clear)
            shapes = (tuple(engine.get_tensor_shape(name))[1:] for name in outputs)
            if any(side < 0 for shape in shapes for side in shape):
                raise DeviceError(f"{model.origin}: its output varies in size, so use 'cuda'")
            for _ in range(self.streams):
                self._idle.put(_Lane(engine, outputs, profiles, self._context))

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

    def __init__(
        self, engine: Any, outputs: list[str], profiles: Sequence[Profile], context: cuda.Context
    ) -> None:
        def buffer(name: str, dtype: type[np.generic]) -> cuda.Buffer:
            shape = (profiles[-1].largest, *tuple(engine.get_tensor_shape(name))[1:])
            return cuda.Buffer(context, shape, dtype)

        self._profiles, self._stream = profiles, cuda.CudaStream(context)
        self._crops = buffer(CROPS, np.uint8)
        self._outputs = {name: buffer(name, np.float32) for name in outputs}
        self._executions: list[Any] = []
        context.held.callback(self._executions.clear)
        for number in range(len(profiles)):
            execution = engine.create_execution_context()
            _check(execution is not None)
            _check(execution.set_optimization_profile_async(number, int(self._stream.handle)))
            for name, memory in {CROPS: self._crops, **self._outputs}.items():
                _check(execution.set_tensor_address(name, int(memory.on_device)))
            self._executions.append(execution)
        self._stream.wait()

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        count = len(crops)
        execution = self._executions[sum(count > profile.largest for profile in self._profiles)]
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
        raise DeviceError(f"TensorRT failed: {load_tensorrt().pop_error()}")

"""Which tests need a GPU, and a stand-in for one that lets the TensorRT backend run without.

The stand-in keeps TensorRT's own parser and builder. It replaces the driver, with memory on the
host, and the engine's execution, with ONNX Runtime. It is strict where the real ones are: work on
a stream happens only when someone waits for it, and every call needs the context to be current.
"""

import ctypes
import importlib.util
import threading
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from reid_sdk import ReidError
from reid_sdk.backends import engines, nvidia
from tests.support import missing

needs_gpu = pytest.mark.skipif(not nvidia.gpus(), reason="needs an NVIDIA GPU")


def tensorrt():
    try:
        return engines.load_tensorrt()
    except ReidError as error:
        missing(str(error))


class Driver:
    def __init__(self, real):
        self.CUresult, self.CUstream_flags, self._real = real.CUresult, real.CUstream_flags, real
        self.ok = real.CUresult.CUDA_SUCCESS
        self.memory, self.streams, self.retained = {}, {}, 0
        self.room = float("inf")  # how many more allocations succeed
        self._thread = threading.local()
        assert all(hasattr(real, name) for name in dir(self) if name.startswith("cu"))

    def inside(self):
        assert getattr(self._thread, "depth", 0), "no context is current in this thread"

    def cuInit(self, flags):
        return (self.ok,)

    def cuDeviceGet(self, index):
        return self.ok, self._real.CUdevice(index)

    def cuDevicePrimaryCtxRetain(self, device):
        self.retained += 1
        return self.ok, self._real.CUcontext(1)

    def cuDevicePrimaryCtxRelease(self, device):
        self.retained -= 1

    def cuCtxPushCurrent(self, context):
        self._thread.depth = getattr(self._thread, "depth", 0) + 1
        return (self.ok,)

    def cuCtxPopCurrent(self):
        self._thread.depth -= 1

    def cuStreamCreate(self, flags):
        self.inside()
        handle = max(self.streams, default=0) + 1
        self.streams[handle] = []
        return self.ok, self._real.CUstream(handle)

    def cuStreamDestroy(self, stream):
        del self.streams[int(stream)]

    def cuStreamSynchronize(self, stream):
        self.inside()
        while self.streams[int(stream)]:
            self.streams[int(stream)].pop(0)()
        return (self.ok,)

    def cuMemAllocHost(self, size):
        self.inside()
        self.room -= 1
        if self.room < 0:
            return self.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
        block = np.full(size, 255, np.uint8)
        self.memory[block.ctypes.data] = block
        return self.ok, block.ctypes.data

    def cuMemAlloc(self, size):
        status, address = self.cuMemAllocHost(size)
        return status, address and self._real.CUdeviceptr(address)

    def cuMemFree(self, address):
        self.inside()
        del self.memory[int(address)]

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        assert isinstance(target, self._real.CUdeviceptr)
        return self._copy(target, source, size, stream)

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        assert isinstance(source, self._real.CUdeviceptr)
        return self._copy(target, source, size, stream)

    cuMemFreeHost = cuMemFree

    def _copy(self, target, source, size, stream):
        self.inside()
        assert size <= min(len(self.memory[int(end)]) for end in (target, source))
        self.streams[int(stream)].append(lambda: ctypes.memmove(int(target), int(source), size))
        return (self.ok,)


class Engine:
    def __init__(self, graph, profiles, driver):
        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        self._profiles, self._driver = profiles, driver

    def get_tensor_shape(self, name):
        tensors = (*self._session.get_inputs(), *self._session.get_outputs())
        return next([-1, *tensor.shape[1:]] for tensor in tensors if tensor.name == name)

    def create_execution_context(self):
        return Execution(self._session, self._profiles, self._driver)


class Execution:
    def __init__(self, session, profiles, driver):
        self._session, self._profiles, self._driver, self._memory = session, profiles, driver, {}

    def set_optimization_profile_async(self, number, stream):
        self._largest = self._profiles[number].largest
        return stream in self._driver.streams

    def set_tensor_address(self, name, address):
        self._memory[name] = self._driver.memory[address]
        return True

    def set_input_shape(self, name, shape):
        self._input = name, shape
        return 1 <= shape[0] <= self._largest

    def execute_async_v3(self, stream):
        self._driver.inside()
        name, shape = self._input

        def compute():
            feed = {name: self._memory[name][: np.prod(shape)].reshape(shape)}
            outputs = self._session.get_outputs()
            for output, value in zip(outputs, self._session.run(None, feed), strict=True):
                self._memory[output.name][: value.nbytes] = value.ravel().view(np.uint8)

        self._driver.streams[stream].append(compute)
        return True


def simulate_gpu(patch, cache):
    """Return the stand-in's `driver`, and the `plans` that were built, which it alone can load."""
    trt = tensorrt()
    if not importlib.util.find_spec("cuda"):
        missing("cuda-bindings is not installed")
    if nvidia.gpus():
        pytest.skip("there is a real GPU")
    from reid_sdk.backends import cuda

    for ours, theirs in ((Engine, trt.api.ICudaEngine), (Execution, trt.api.IExecutionContext)):
        assert all(hasattr(theirs, name) for name in dir(ours) if not name.startswith("_"))
    state, build = SimpleNamespace(driver=Driver(cuda.driver), plans={}, builds=0), trt.build

    def recording_build(graph, profiles, origin):
        plan = build(graph, profiles, origin)
        state.plans[plan], state.builds = (graph, profiles), state.builds + 1
        return plan

    def load(plan):
        state.driver.inside()
        return Engine(*state.plans[plan], state.driver) if plan in state.plans else None

    patch.setenv("REID_ENGINE_CACHE", str(cache))
    patch.setattr(nvidia, "gpus", lambda: (nvidia.Gpu(0, "Stand-in", (8, 7)),))
    patch.setattr(cuda, "driver", state.driver)
    patch.setattr(trt, "build", recording_build)
    patch.setattr(trt.api, "Runtime", lambda logger: SimpleNamespace(deserialize_cuda_engine=load))
    return state

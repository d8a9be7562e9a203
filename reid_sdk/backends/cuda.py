"""The little of CUDA's driver that running an engine takes: a context, streams and buffers."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver

from reid_sdk.errors import DeviceError


def call(function: Callable[..., tuple], *arguments: object) -> Any:
    """The driver's functions return a status, and then their result if they have one."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"the GPU failed in {function.__name__}: {status.name}")
    return results[0] if results else None


class Context:
    """A GPU's primary context, which TensorRT and torch use too, and all that we hold in it."""

    def __init__(self, index: int) -> None:
        try:
            call(driver.cuInit, 0)
        except RuntimeError as error:
            raise DeviceError(f"cuda-bindings does not fit NVIDIA's driver: {error}") from error
        self._device = call(driver.cuDeviceGet, index)
        self._context = call(driver.cuDevicePrimaryCtxRetain, self._device)
        self.held = ExitStack()

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context is current in one thread at a time, so every use goes inside this."""
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def close(self) -> None:
        with self.current():
            self.held.close()
        driver.cuDevicePrimaryCtxRelease(self._device)


class CudaStream:
    def __init__(self, context: Context) -> None:
        self.handle = call(driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        context.held.callback(driver.cuStreamDestroy, self.handle)

    def wait(self) -> None:
        call(driver.cuStreamSynchronize, self.handle)


class Buffer:
    """An array in pinned memory, which the GPU can copy while it computes, and its twin there."""

    def __init__(self, context: Context, shape: tuple[int, ...], dtype: type[np.generic]) -> None:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self._pinned = call(driver.cuMemAllocHost, size)
        context.held.callback(driver.cuMemFreeHost, self._pinned)
        self.on_device = call(driver.cuMemAlloc, size)
        context.held.callback(driver.cuMemFree, self.on_device)
        memory = (ctypes.c_byte * size).from_address(int(self._pinned))
        self.array = np.ctypeslib.as_array(memory).view(dtype).reshape(shape)

    def upload(self, rows: int, stream: CudaStream) -> None:
        size = self.array[:rows].nbytes
        call(driver.cuMemcpyHtoDAsync, self.on_device, self._pinned, size, stream.handle)

    def download(self, rows: int, stream: CudaStream) -> None:
        size = self.array[:rows].nbytes
        call(driver.cuMemcpyDtoHAsync, self._pinned, self.on_device, size, stream.handle)

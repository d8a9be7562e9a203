"""Which NVIDIA GPUs this machine has. It asks the driver, so that a base install can tell too."""

from __future__ import annotations

import ctypes
import sys
from dataclasses import dataclass
from functools import cache

from reid_sdk.backends.base import UnavailableError
from reid_sdk.errors import DeviceError

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_COMPUTE_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    capability: tuple[int, int]
    cuda: int | None = None  # the newest major version that its driver runs

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.capability[0]}.{self.capability[1]})"


@cache
def gpus() -> tuple[Gpu, ...]:
    """Those that CUDA_VISIBLE_DEVICES leaves. With no driver, this is one failed library load."""
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return ()
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count)):
        return ()
    return tuple(_describe(driver, index) for index in range(count.value))


def require_gpu(index: int, device: str, extra: str) -> Gpu:
    if not gpus():
        raise UnavailableError(
            f"device {device!r} needs an NVIDIA GPU, and none answers: "
            f"install NVIDIA's driver and reid-sdk's '{extra}' extra, or use 'cpu'"
        )
    if index >= len(gpus()):
        raise DeviceError(f"no device {device}:{index}: the GPUs are 0 to {len(gpus()) - 1}")
    return gpus()[index]


def _describe(driver: ctypes.CDLL, index: int) -> Gpu:
    handle, major, minor, version = (ctypes.c_int() for _ in range(4))
    driver.cuDriverGetVersion(ctypes.pointer(version))  # 12080 for CUDA 12.8
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.pointer(handle), index)
    driver.cuDeviceGetName(name, len(name), handle)
    for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY, strict=True):
        driver.cuDeviceGetAttribute(ctypes.pointer(value), attribute, handle)
    return Gpu(index, name.value.decode(), (major.value, minor.value), version.value // 1000)

"""The runtimes. Each is imported only when a model is opened on it."""

from __future__ import annotations

from collections.abc import Callable

from reid_sdk.backends.base import Backend
from reid_sdk.errors import DeviceError
from reid_sdk.model import ModelFile

__all__ = ["BACKENDS", "Backend", "open_backend"]


def _openvino(model: ModelFile) -> Backend:
    from reid_sdk.backends.openvino import OpenVinoBackend

    return OpenVinoBackend(model)


BACKENDS: dict[str, Callable[[ModelFile], Backend]] = {"cpu": _openvino}


def open_backend(model: ModelFile, device: str = "auto") -> Backend:
    """Run on `device` or raise. Only "auto" chooses."""
    name = "cpu" if device == "auto" else device
    if name not in BACKENDS:
        raise DeviceError(f"no device {device!r}: choose from auto, {', '.join(BACKENDS)}")
    return BACKENDS[name](model)

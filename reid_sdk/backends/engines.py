"""Building TensorRT engines, and keeping them so that each is built once on a machine."""

from __future__ import annotations

import hashlib
import importlib.util
import logging
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reid_sdk.backends.base import UnavailableError
from reid_sdk.backends.nvidia import Gpu
from reid_sdk.errors import DeviceError, ModelError, ReidError, one_line
from reid_sdk.extras import needs_extra
from reid_sdk.io.files import replacing

log = logging.getLogger(__name__)

# TensorRT for RTX has the same interface, and can build where there is no GPU.
LIBRARIES = {"tensorrt": "TensorRT", "tensorrt_rtx_bindings": "TensorRT for RTX"}
OLDEST = 10


class Profile(NamedTuple):
    """An engine takes from 1 to `largest` crops under this profile, and is tuned for `usual`."""

    usual: int
    largest: int


class TensorRt:
    """The library, and its logger, of which a process may have only one."""

    def __init__(self, api: Any, title: str) -> None:
        self.api, self.version = api, f"{title} {api.__version__}"
        if title == "TensorRT" and int(api.__version__.split(".")[0]) < OLDEST:
            raise DeviceError(
                f"{self.version} is too old: it takes {OLDEST} (JetPack 6.1) or later"
            )
        errors: list[str] = []

        class Logger(api.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(api.ILogger.ERROR):
                    errors.append(one_line(message))

        self.logger, self._errors = Logger(), errors

    def pop_error(self) -> str:
        """Its calls fail by returning nothing, and give their reason to the logger."""
        first, self._errors[:] = self._errors[:1], []
        return first[0] if first else "it gave no reason"

    def start(self, part: Callable[[Any], Any]) -> Any:
        """Make its Builder or its Runtime."""
        try:
            return part(self.logger)
        except TypeError as error:  # how the bindings report a null pointer
            raise DeviceError(f"{self.version} cannot start: {self.pop_error()}") from error

    def build(self, graph: bytes, profiles: Sequence[Profile], origin: str) -> bytes:
        """Strongly typed, as version 11 requires: the graph alone sets the precision."""
        builder = self.start(self.api.Builder)
        flag = self.api.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        network = builder.create_network(1 << int(flag))
        parser = self.api.OnnxParser(network, self.logger)
        if not parser.parse(graph):
            self.pop_error()
            reason = one_line(parser.get_error(0).desc())
            raise ModelError(f"{origin}: {self.version} cannot parse it: {reason}")
        config, images = builder.create_builder_config(), network.get_input(0)
        for profile in profiles:
            shapes = builder.create_optimization_profile()
            shapes.set_shape(images.name, *((n, *tuple(images.shape)[1:]) for n in (1, *profile)))
            config.add_optimization_profile(shapes)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise ModelError(f"{origin}: {self.version} cannot build it: {self.pop_error()}")
        return bytes(plan)


@cache
def load_tensorrt() -> TensorRt:
    name = next((name for name in LIBRARIES if importlib.util.find_spec(name)), "tensorrt")
    try:
        with needs_extra("tensorrt", UnavailableError):
            return TensorRt(importlib.import_module(name), LIBRARIES[name])
    except ImportError as error:
        raise DeviceError(f"{LIBRARIES[name]} is installed and does not load: {error}") from error


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "reid-sdk/engines")
    return Path(os.environ.get("REID_ENGINE_CACHE") or default)


def cached_engine(
    graph: bytes, profiles: Sequence[Profile], gpu: Gpu, origin: str, load: Callable[[bytes], Any]
) -> Any:
    """Load the engine kept for this graph, GPU and TensorRT. Build it if `load` gives None."""
    trt = load_tensorrt()
    key = hashlib.sha256(graph + repr((profiles, str(gpu), trt.version)).encode()).hexdigest()
    path = cache_folder() / f"{key[:32]}.engine"
    if plan := _read_whole(path):
        if (engine := load(plan)) is not None:
            return engine
        log.info("The kept engine no longer loads: %s", trt.pop_error())
    log.warning("Building a TensorRT engine for %s, which can take minutes. It is kept.", gpu.name)
    plan = trt.build(graph, profiles, origin)
    if (engine := load(plan)) is None:
        raise DeviceError(f"{trt.version} cannot run on {gpu}: {trt.pop_error()}")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # an engine is executable code
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(plan).digest() + plan)
    except (OSError, ReidError) as error:
        log.warning("The engine cannot be kept (%s): set REID_ENGINE_CACHE to a folder.", error)
    return engine


def _read_whole(path: Path) -> bytes | None:
    """A kept engine follows its checksum, because TensorRT trusts what it is given."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data[32:] if hashlib.sha256(data[32:]).digest() == data[:32] else None

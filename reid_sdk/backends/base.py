"""What the SDK asks of a runtime. `tests/reid_sdk/backends` holds every backend to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from reid_sdk.errors import DeviceError
from reid_sdk.images import Size
from reid_sdk.model import ModelFile
from reid_sdk.model.onnx_schema import ModelProto


class UnavailableError(DeviceError):
    """A backend whose hardware or package is not on this machine, as against one that fails."""


@dataclass(frozen=True)
class Network:
    """An ONNX graph that takes (N, 3, H, W) floats, and how it wants its pixels."""

    data: bytes = field(repr=False)
    origin: str  # for messages
    size: Size
    dimension: int | None = None  # of its embeddings, or None for a detector
    rgb: bool = True
    white: float = 1.0
    tolerates_bf16: bool = False

    @classmethod
    def of(cls, model: ModelFile) -> Network:
        own = model.manifest
        tolerant = own.tolerates_bf16 and own.precision != "int8"  # which is as fast without
        return cls(model.data, model.origin, own.size, own.dimension, tolerates_bf16=tolerant)

    @property
    def batched(self) -> bool:
        """A detector takes one frame at a time."""
        return self.dimension is not None

    def graph(self) -> ModelProto:
        return ModelProto.FromString(self.data)


class Backend(Protocol):
    device: str  # as `ReIdentifier.device` reports it
    batch: int  # the most crops in a pass that several callers wait for
    largest: int  # the most that one pass takes
    streams: int  # how many passes can run at once

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        """Return every output of the model, as float32 that the caller owns.

        `crops` is contiguous (N, H, W, 3) uint8 BGR at the model's size, 1 <= N <= `largest`.
        Any number of threads may call this at once.
        """
        ...

    def close(self) -> None: ...

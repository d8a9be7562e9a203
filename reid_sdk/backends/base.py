"""What the SDK asks of a runtime. `tests/reid_sdk/backends` holds every backend to it."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from reid_sdk.errors import DeviceError


class UnavailableError(DeviceError):
    """A backend whose hardware or package is not on this machine, as against one that fails."""


class Backend(Protocol):
    device: str  # as `ReIdentifier.device` reports it
    batch: int  # the most crops that one pass takes
    streams: int  # how many passes can run at once

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        """Return every output of the model, as float32 that the caller owns.

        `crops` is contiguous (N, H, W, 3) uint8 BGR at the model's size, with 1 <= N <= `batch`.
        Any number of threads may call this at once.
        """
        ...

    def close(self) -> None: ...

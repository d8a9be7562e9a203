"""A frame, and choosing which frames to use."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reid_sdk.errors import ReidError

DEFAULT_FPS = 5.0


class VideoError(ReidError):
    """A recording or stream that cannot be read or written."""


class Frame(NamedTuple):
    picture: np.ndarray  # BGR, as a player shows it: upright, and with square pixels
    number: int  # from 1, among all of its source's frames
    offset: float  # seconds from the first
    stretch: tuple[float, float] = (1.0, 1.0)  # its width and height, over those that are stored


class Sampler:
    """Takes the first frame of each 1 / fps seconds, so a resumed run takes the same ones."""

    def __init__(
        self, fps: float | None, start: float = 0.0, usable: Callable[[int], bool] | None = None
    ) -> None:
        """None takes every frame. Frames whose number is not `usable` are as if they were not."""
        if fps is not None and not 0 < fps < math.inf:
            raise VideoError(f"frames a second must be above 0, not {fps}")
        self._fps, self._slot, self._usable = fps, -1, usable
        self.start = start  # no frame before this offset is taken

    def takes(self, offset: float, number: int = 0) -> bool:
        if self._usable and not self._usable(number):
            return False
        if self._fps is None:
            return offset >= self.start
        last, self._slot = self._slot, math.floor((offset + 1e-3) * self._fps)  # files count in ms
        return self._slot != last and offset >= self.start


class Moments:
    """Takes the first frame at each of some offsets, which rise."""

    CLOSE = 1e-4

    def __init__(self, offsets: Sequence[float]) -> None:
        self._offsets, self._next = offsets, 0

    @property
    def start(self) -> float:
        return self._offsets[self._next] if self._next < len(self._offsets) else math.inf

    def takes(self, offset: float, number: int = 0) -> bool:
        self._next = bisect(self._offsets, offset - self.CLOSE, self._next)
        taken = self.start < offset + self.CLOSE
        self._next += taken
        return taken


def player_time(offset: float) -> str:
    """As a video player shows it, and so as someone seeks to it: 1:02:03.4."""
    minutes, tenths = divmod(round(10 * offset), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"

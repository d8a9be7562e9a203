"""A frame, and choosing which frames to use."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from reid_sdk.errors import ReidError

DEFAULT_FPS = 5.0


class VideoError(ReidError):
    """A recording or stream that cannot be read or written."""


class Frame(NamedTuple):
    picture: np.ndarray  # upright BGR
    number: int  # from 1, among all of its source's frames
    offset: float  # seconds from the first


class Sampler:
    """Takes the first frame of each 1 / fps seconds, so a resumed run takes the same ones."""

    def __init__(self, fps: float | None) -> None:
        """None takes every frame."""
        if fps is not None and not 0 < fps < math.inf:
            raise VideoError(f"frames a second must be above 0, not {fps}")
        self._fps, self._slot = fps, -1

    def takes(self, offset: float) -> bool:
        if self._fps is None:
            return True
        last, self._slot = self._slot, math.floor((offset + 1e-3) * self._fps)  # files count in ms
        return self._slot != last


def player_time(offset: float) -> str:
    """As a video player shows it, and so as someone seeks to it: 1:02:03.4."""
    minutes, tenths = divmod(round(10 * offset), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"

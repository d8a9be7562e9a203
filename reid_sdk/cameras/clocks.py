"""Watching the cameras' clocks, which are meant to be one."""

from __future__ import annotations

import logging
import math
from collections import Counter

log = logging.getLogger(__name__)

SKEW, TURNS = 10.0, 5  # seconds apart, and for how many of a camera's turns in a row
STEP = 1.0  # seconds back that are worth a word
SILENCE = 60.0  # seconds without a frame, after which a camera's tracks are over


class Clocks:
    """A camera's tracks age by its own time until it is silent, so that skew harms none."""

    def __init__(self) -> None:
        self.times: dict[str, float] = {}  # the latest of each camera that is not silent
        self._rounds: dict[str, tuple[float, dict[str, float]]] = {}  # when, and everyone's times
        self._last = ""
        self._apart: Counter[tuple[str, str]] = Counter()
        self._reported: set[object] = set()

    def hear(self, camera: str, time: float) -> list[str] | None:
        """Once in each `SILENCE` of this camera's time, return those that sent nothing in it."""
        before, other = self.times.get(camera, -math.inf), self._last
        if time < before - STEP and self._first(camera):
            log.warning("The clock of camera %r stepped back by %.0f s.", camera, before - time)
        if other in self.times and other != camera:
            ahead, pair = time - self.times[other], (camera, other)
            self._apart[pair] = self._apart[pair] + 1 if ahead < -SKEW else 0
            if self._apart[pair] >= TURNS and self._first(frozenset(pair)):
                log.warning(
                    "The clock of camera %r is %.0f s ahead of that of %r. Times and journeys "
                    "between them will be wrong until they agree.",
                    *(other, -ahead, camera),
                )
        self.times[camera], self._last = time, camera
        began, then = self._rounds.get(camera, (-math.inf, {}))
        if abs(time - began) < SILENCE:
            return None
        self._rounds[camera] = time, dict(self.times)
        silent = [name for name, last in then.items() if self.times.get(name) == last]
        self.times = {name: last for name, last in self.times.items() if name not in silent}
        return silent

    def _first(self, subject: object) -> bool:
        is_first = subject not in self._reported
        self._reported.add(subject)
        return is_first

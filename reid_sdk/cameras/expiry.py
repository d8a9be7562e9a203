"""Erasing tracked people once they have been kept long enough."""

from __future__ import annotations

import time as wall
from collections import deque
from dataclasses import replace

from reid_sdk.gallery import Filter, Gallery

TRACKED = Filter(kinds=["tracked"])
ROUNDS = 24  # in each period of keeping: an erasure rewrites the file, so they are batched


class Expiry:
    """An entry's age is by the wall, or by the cameras' clock when that runs faster.

    Each entry carries its own period, so any tracker erases what others left, and never early.
    """

    def __init__(self, gallery: Gallery, keep: float) -> None:
        self._gallery, self._keep = gallery, keep
        self._started = wall.time()
        self._rounds: deque[tuple[float, float]] = deque()  # each one's time on both clocks

    def is_due(self, time: float) -> bool:
        if not self._rounds:
            return True
        last, by_wall = self._rounds[-1]
        return max(abs(time - last), wall.time() - by_wall) >= self._keep / ROUNDS

    def run(self, time: float, written: set[str]) -> None:
        now, rounds = wall.time(), self._rounds
        rounds.append((time, now))
        old = self._gallery.entries(replace(TRACKED, expires_until=now))
        until = None
        while time - rounds[0][0] >= self._keep or now - rounds[0][1] >= self._keep:
            until = rounds.popleft()[1]
        if until is not None:  # only this tracker's entries are on this clock
            own = replace(TRACKED, cameras=written, added_since=self._started, added_until=until)
            old += self._gallery.entries(own)
        # Someone who was named but never enrolled would go with their tracked entries.
        named = {entry.person for entry in old if entry.name and entry.person}
        enrolled = {
            e.person for e in self._gallery.entries(Filter(people=named, kinds=["enrolled"]))
        }
        if erased := {entry.entry for entry in old if not entry.name or entry.person in enrolled}:
            self._gallery.erase(erased)

    def shift(self, seconds: float) -> None:
        self._rounds = deque((time + seconds, now) for time, now in self._rounds)

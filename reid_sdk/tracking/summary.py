"""Whom a run of the tracker saw, and what it kept finding that is probably nobody."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reid_sdk.cameras import Event, History, Site
from reid_sdk.cameras.fixtures import Places
from reid_sdk.cameras.overlap import iou
from reid_sdk.gallery.records import Box
from reid_sdk.tracking.results import Row

STILL = 0.5  # the IoU of a track's first box and its last
FIXED_SECONDS, FIXED_SHARE = 10.0, 0.25  # in one place, and as a share of its camera's time
MOST_TRACKS = 200_000  # the latest, so that a stream that runs for months does not fill memory


@dataclass(slots=True)
class _Track:
    camera: str
    clock: str | None  # a recording of unknown start has its own, and the rest share None
    first: float
    last: float
    first_box: list[float]
    last_box: list[float]


@dataclass
class TrackedPerson:
    person: int
    name: str | None
    seconds: float = 0.0  # in view; cameras that saw them at once count once
    cameras: list[str] = field(default_factory=list)  # in the order that they first saw them


class Fixture(NamedTuple):
    camera: str
    box: Box
    seconds: float


class Summary:
    """Give it every box and event as they happen."""

    def __init__(self) -> None:
        self._history, self._tracks = History(), dict[int, _Track]()
        self.is_whole = True

    def add(self, events: Iterable[Event], boxes: Iterable[Row]) -> None:
        for event in events:
            self._history.add(event)
        for row in boxes:
            timed, box = row["time"] is not None, row["box"]
            clock, time = (None, row["time"]) if timed else (row["source"], row["offset"])
            track = self._tracks.setdefault(
                row["track"], _Track(row["camera"], clock, time, time, box, box)
            )
            track.last, track.last_box = time, box
        if len(self._tracks) > 2 * MOST_TRACKS:
            self._tracks, self.is_whole = dict([*self._tracks.items()][-MOST_TRACKS:]), False
            self._history.keep_only(self._tracks)

    def visitors(self) -> list[TrackedPerson]:
        """In the order that they came."""
        found: dict[int, TrackedPerson] = {}
        counted: dict[tuple[int, str | None], float] = {}  # how far, for each person and clock
        for number, track in self._tracks.items():
            if (person := self._history.person(number, track.first)) >= 0:
                visitor = found.setdefault(
                    person, TrackedPerson(person, self._history.name(person))
                )
                since = max(track.first, counted.get((person, track.clock), track.first))
                counted[person, track.clock] = until = max(since, track.last)
                visitor.seconds += until - since
                visitor.cameras += [track.camera] * (track.camera not in visitor.cameras)
        return list(found.values())

    def kept_apart(self, site: Site) -> list[str]:
        """Cameras that share nobody with any other, where the site's layout may be the cause."""
        visitors = self.visitors()
        timed = {track.camera for track in self._tracks.values() if track.clock is None}
        seen = timed & {camera for one in visitors for camera in one.cameras}
        linked = {camera for one in visitors if len(one.cameras) > 1 for camera in one.cameras}
        return [
            camera
            for camera in sorted(seen - linked)
            if any(site.least_seconds(camera, other) is not None for other in seen - {camera})
        ]

    def fixtures(self) -> list[Fixture]:
        """Places that were never empty for long, but for people who walked there."""
        places, spans = defaultdict[str, Places](Places), defaultdict[str, list[float]](list)
        still = {n: _is_still(track) for n, track in self._tracks.items()}
        people = {n: self._history.person(n, track.first) for n, track in self._tracks.items()}
        walkers = {people[number] for number in people if not still[number]} - {-1}
        for number, track in self._tracks.items():
            spans[track.camera] += track.first, track.last
            if still[number] and people[number] not in walkers:
                places[track.camera].add(np.array(track.last_box), track.last - track.first)
        return [
            Fixture(camera, tuple(box.round().tolist()), seconds)
            for camera, own in places.items()
            for box, seconds in zip(own.boxes, own.seconds.tolist(), strict=True)
            if seconds >= max(FIXED_SECONDS, FIXED_SHARE * np.ptp(spans[camera]))
        ]


def _is_still(track: _Track) -> bool:
    return bool(iou(np.array([track.first_box]), np.array([track.last_box]))[0, 0] >= STILL)

"""What a tracker says has happened, and the final IDs that follow from it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

Kind = Literal["new", "linked", "corrected", "split", "merged", "named", "erased"]


@dataclass(frozen=True, slots=True)
class Event:
    """
    new, linked: `track` has its first ID, as someone not seen before or as someone known.
    corrected: all of `track` is `person`, or nobody if that is None, and not `previous`.
    split: `parent` is itself only until `since`, and carries on from `time` as `track`.
    merged: `previous` was `person` all along.
    named, erased: of `person`.
    """

    kind: Kind
    time: float
    person: int | None = None
    name: str | None = None
    camera: str | None = None
    track: int | None = None
    previous: int | None = None
    parent: int | None = None
    since: float | None = None


class History:
    """Give it every event in order, and it says who each past box turned out to be."""

    def __init__(self) -> None:
        self._people: dict[int | None, int | None] = {}  # by track
        self._splits: dict[int | None, Event] = {}  # by parent
        self._became: dict[int | None, int | None] = {}  # by person
        self._names: dict[int | None, str | None] = {}

    def add(self, event: Event) -> None:
        if event.kind == "split":
            self._splits[event.parent] = event
        elif event.kind == "merged":
            self._became[event.previous] = event.person
        elif event.kind == "erased":
            self._became[event.person] = None
            self._names.pop(event.person, None)
        elif event.track is not None:
            self._people[event.track] = event.person
        if event.name:
            self._names[event.person] = event.name

    def person(self, track: int, time: float) -> int:
        """-1 for a box that was never identified, or lies within a swap."""
        current: int | None = track
        while (split := self._splits.get(current)) and time > (split.since or 0.0):
            if time < split.time:
                return -1
            current = split.track
        person = self._people.get(current)
        while person in self._became:
            person = self._became[person]
        return -1 if person is None else person

    def keep_only(self, tracks: Container[int | None]) -> None:
        """Forget every other track, to bound the memory of a long run."""
        self._people = {track: who for track, who in self._people.items() if track in tracks}
        self._splits = {track: event for track, event in self._splits.items() if track in tracks}

    def name(self, person: int) -> str | None:
        return self._names.get(person)

"""The gallery's appearances that a stretch is decided with: those near it in time, or in looks."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache

import numpy as np

from reid_sdk.cameras.engine import NO_CLOCK, IdentityEngine
from reid_sdk.cameras.entries import pooled_entry
from reid_sdk.cameras.packing import unpack
from reid_sdk.cameras.tracklets import Identity, Residual, Tracklet
from reid_sdk.gallery import Entry, Filter, Gallery
from reid_sdk.gallery.exclusion import seen_together

NEAREST = 8  # appearances that are most like each person, and each person's that are nearest
LATEST = 64  # of each such person's, which are revised if their time is unknown
JOURNEY = 3600.0  # seconds around a stretch, in which appearances are decided again
REVISED = 8  # the most tracklets that are, for each of the stretch's own
APART = 1e8  # seconds between the recordings of one camera, or of unknown start, to the engine


class Neighbours:
    """Loads them into the stretch's engine: as tracklets or, if they are final, as anchors."""

    def __init__(
        self,
        gallery: Gallery,
        engine: IdentityEngine,
        source: str,
        start: float | None,
        offsets: tuple[float, float],
    ) -> None:
        """The stretch has these `offsets` in `source`, which began at `start` if that is known."""
        self._gallery, self._engine = gallery, engine
        self._source, self._start, self._offsets = source, start, offsets
        self._sources, self._identities = {source: 0}, dict[int, Identity]()
        self._distance = cache(self._measure)
        self.revised: dict[Entry, list[Tracklet]] = {}
        self.anchors: dict[Entry, list[Tracklet]] = {}

    def load(self, named: Collection[int]) -> int:
        """`named` people are looked for too. Return how many more people these were picked from."""
        gallery, alike = self._gallery, self._alike()
        theirs = gallery.indexer.latest_appearances(_people(alike), LATEST)
        nearby = {*self._around(), *alike, *theirs}
        self._revise(sorted(nearby, key=self._distance))
        nearby.update(gallery.indexer.latest_appearances(_people(self.revised), 2 * NEAREST))
        anchors, counts = {*alike}, Counter[int | None]()
        people = _people([*alike, *self.revised])
        for entry in sorted(nearby - self.revised.keys(), key=self._distance):
            counts[entry.person] += 1
            if entry.person in people and counts[entry.person] <= NEAREST:
                anchors.add(entry)
        anchors.update(self._beside_revised(people))
        anchors.update(gallery.entries(Filter(people=named, kinds=["enrolled"])) if named else ())
        self._anchor(sorted(anchors - self.revised.keys(), key=lambda entry: entry.entry))
        held = len(self.revised) + len(self.anchors)
        return round((len(gallery) / held - 1) * len(self._identities)) if held else 0

    def _alike(self) -> list[Entry]:
        gallery, identities = self._gallery, self._engine.bank.identities.values()
        pooled = [pooled_entry(one.tracklets, picture=False) for one in identities]
        has_maps = gallery.model.manifest.matcher
        maps = np.array([one.feature_map for one in pooled]) if has_maps else None
        where = Filter(kinds=["indexed"])
        found = gallery.search([one.vector for one in pooled], NEAREST, where=where, maps=maps)
        return [
            Entry(**{field.name: getattr(match, field.name) for field in fields(Entry)})
            for matches in found
            for match in matches
            if match.person
        ]

    def _around(self) -> list[Entry]:
        first, last = self._offsets[0] - JOURNEY, self._offsets[1] + JOURNEY
        if (start := self._start) is None:
            return self._gallery.indexer.appearances_in(self._source, first, last)
        period = Filter(since=max(0, start + first), until=start + last, kinds=["indexed"])
        return self._gallery.entries(period)

    def _beside_revised(self, people: Collection[int]) -> Iterator[Entry]:
        """The final appearances of `people` that show who a revised one cannot be."""
        by_source = defaultdict[str, list[Entry]](list)
        for entry in self.revised:
            by_source[entry.source or ""].append(entry)
        for source, own in by_source.items():
            first, last = min(one.first or 0 for one in own), max(one.last or 0 for one in own)
            for entry in self._gallery.indexer.appearances_in(source, first, last):
                is_final = entry.person in people and entry not in self.revised
                if is_final and any(seen_together(entry, other) for other in own):
                    yield entry

    def _measure(self, entry: Entry) -> tuple[float, int]:
        """Seconds from the stretch, or `JOURNEY` if that is unknown. Later entries come first."""
        seconds, (first, last) = JOURNEY, self._offsets
        if self._is_replaced(entry):
            seconds = math.inf
        elif entry.source == self._source:
            seconds = first - (entry.last or 0)
        elif self._start is not None and entry.span:
            began, ended = (one.timestamp() - self._start for one in entry.span)
            seconds = max(0, began - last, first - ended)
        return seconds, -entry.entry

    def _is_replaced(self, entry: Entry) -> bool:
        """Whether it is from an earlier index of the same file."""
        return entry.source == self._source and (entry.last or 0) >= self._offsets[0]

    def _revise(self, entries: Sequence[Entry]) -> None:
        engine, dimension = self._engine, self._gallery.model.manifest.dimension
        room = min(engine.room, REVISED * len(engine.bank.table))
        entries = [entry for entry in entries if self._distance(entry)[0] <= JOURNEY][: engine.room]
        packed = self._gallery.indexer.tracklets([entry.entry for entry in entries])
        residuals: list[Residual] = []
        for entry in (entry for entry in entries if entry.entry in packed):
            camera, clock, origin, shift = self._place(entry)
            data = packed[entry.entry]
            own, varied = unpack(data, dimension, origin, camera, clock, engine.numbers)
            if (room := room - len(own)) < 0:
                break
            for tracklet in own:
                tracklet.shift = shift
            engine.restore(self._identity(entry), own)
            self.revised[entry] = own
            residuals += varied
        engine.statistics.pool_residuals(residuals)

    def _anchor(self, entries: Sequence[Entry]) -> None:
        vectors = self._gallery.held_vectors([entry.entry for entry in entries])
        for entry in (entry for entry in entries if entry.entry in vectors):
            camera, clock, origin, shift = self._place(entry)
            is_timed = entry.first is not None and not self._is_replaced(entry)
            span = origin + (entry.first or 0), origin + (entry.last or 0)
            identity = self._identity(entry)
            assert identity
            clock, vector = clock if is_timed else NO_CLOCK, vectors[entry.entry]
            self.anchors[entry] = [self._engine.load(identity, camera, clock, span, vector, shift)]

    def _place(self, entry: Entry) -> tuple[str, int, float, float]:
        """Its camera, its clock, the time of its offset 0, and its tracklets' `shift`.

        Two files of one camera may show the same moment, so neither says who was there at once.
        """
        camera, source = entry.camera or entry.source or "", entry.source or ""
        number = self._sources.setdefault(source, len(self._sources))
        if number == 0:
            return camera, 0, self._start or 0.0, 0.0
        if entry.time is None:
            return camera, 1 + number, -APART * number, 0.0
        origin = entry.time.timestamp() - (entry.offset or 0)
        return camera, int(self._start is None), origin, APART * number

    def _identity(self, entry: Entry) -> Identity | None:
        if entry.person and entry.person not in self._identities:
            self._identities[entry.person] = self._engine.bank.new(entry.person, entry.name)
        return self._identities.get(entry.person or 0)


def _people(entries: Iterable[Entry]) -> set[int]:
    return {entry.person for entry in entries if entry.person}

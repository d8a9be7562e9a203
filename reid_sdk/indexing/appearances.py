"""A stretch of a recording as appearances, each of someone new or of someone already indexed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from reid_sdk.cameras.association import SURE
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.engine import NO_CLOCK, IdentityEngine
from reid_sdk.cameras.entries import best_observation, pooled_entry
from reid_sdk.cameras.fixtures import Places
from reid_sdk.cameras.manager import TrackletManager, cropper, stranger_baseline
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.gallery import Entry, Filter, NewEntry
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.frames import Frame
from reid_sdk.video.recordings import Recording

SAME_APPEARANCE = 3.0  # seconds out of sight, within which it carries on
LEAST_SECONDS = 0.25  # good ones, for an appearance to be worth finding
PATH_STEP = 0.5  # seconds between the boxes that are kept
NEAREST = 8  # indexed appearances that each person is compared with
JOURNEY = 3600.0  # seconds around a stretch, in which a candidate's whereabouts are checked


class Stretch:
    """Decided with hindsight once it is over. Times are capture times, if its start is known."""

    def __init__(
        self,
        reid: ReIdentifier,
        recording: Recording,
        source: str,
        site: Site | None,
        named: Sequence[Entry],
    ) -> None:
        """The people of `named` were in an earlier index of it, and are looked for again."""
        self._named = {entry.person or 0 for entry in named}
        self._reid, self._recording, self._source, self._site = reid, recording, source, site
        self._camera, self._start = recording.camera or source, recording.start or 0.0
        model = reid.manifest.dimension, stranger_baseline(reid.embedder)
        self._engine = IdentityEngine(*model, site, math.inf, TrackerSettings(), live=False)
        self._manager = TrackletManager(self._engine)
        self.first, self.last, self.last_seen = math.inf, -math.inf, -math.inf  # offsets

    @property
    def is_full(self) -> bool:
        return self._engine.is_full

    def add(self, frame: Frame, found: Detections) -> None:
        boxes = Boxes.check(frame.picture, *found).unmasked(self._site, self._camera)
        embed = cropper(self._reid.embedder, frame.picture, boxes, pictures=True)
        if any(self._manager.follow(self._camera, boxes, self._start + frame.offset, embed)):
            self.last_seen = frame.offset
        self.first, self.last = min(self.first, frame.offset), frame.offset

    def decide(self) -> None:
        self._manager.finish()

    def link(self) -> None:
        """Decide it again, beside the people whom the gallery has indexed already."""
        gallery, bank = self._reid.gallery, self._engine.bank
        if not bank.identities or not (entries := self._candidates()):
            return
        people = {entry.person: entry.name for entry in entries}
        identities = {person: bank.new(person, name) for person, name in people.items()}
        for entry, vector in zip(entries, gallery.vectors([e.entry for e in entries]), strict=True):
            timed = entry.span if self._recording.start is not None else None
            first, last = (one.timestamp() for one in timed) if timed else (0.0, 0.0)
            where = entry.camera or entry.source or "", 0 if timed else NO_CLOCK, (first, last)
            self._engine.load(identities[entry.person], *where, vector)
        self._engine.cluster(unseen=round((len(gallery) / len(entries) - 1) * len(people)))

    def people(self) -> list[list[NewEntry]]:
        """Each person's appearances."""
        groups = []
        for identity in self._engine.bank.identities.values():
            own = [one for one in identity.tracklets if not one.loaded]
            groups.append([*self._entries(own, identity.person)])
        return sorted(filter(None, groups), key=lambda group: group[0].first or 0)

    def nobodies(self) -> list[NewEntry]:
        """What the detector was sure of, but was too brief or too still to count as a person."""
        places, groups = Places(), defaultdict(list)
        for one in self._engine.bank.table.tracklets:
            if not one.identity and one.scores >= SURE * len(one.path):
                groups[places.add(np.mean(one.path, axis=0)[1:], one.seconds)].append(one)
        return [entry for group in groups.values() for entry in self._entries(group, None)]

    def _candidates(self) -> list[Entry]:
        gallery, start = self._reid.gallery, self._start
        pooled = [pooled_entry(one.tracklets) for one in self._engine.bank.identities.values()]
        maps = (
            np.array([one.feature_map for one in pooled]) if self._reid.manifest.matcher else None
        )
        found = gallery.search(
            [one.vector for one in pooled], NEAREST, where=Filter(kinds=["indexed"]), maps=maps
        )
        entries: list[Entry] = [match for matches in found for match in matches if match.person]
        if self._named:
            entries += gallery.entries(Filter(people=self._named, kinds=["enrolled"]))
        if entries and self._recording.start is not None:
            since, until = start + self.first - JOURNEY, start + self.last + JOURNEY
            people = {entry.person or 0 for entry in entries}
            around = Filter(people=people, kinds=["indexed"], since=max(0, since), until=until)
            entries += gallery.entries(around)
        return [*{entry.entry: entry for entry in entries}.values()]

    def _entries(self, tracklets: Sequence[Tracklet], person: int | None) -> Iterator[NewEntry]:
        recording, start = self._recording, self._start
        for run in _runs(tracklets):
            if sum(one.seconds for one in run) < LEAST_SECONDS:
                continue
            entry, best = pooled_entry(run), best_observation(run)
            assert best
            path = np.array(sorted(row for one in run for row in one.path))
            pooled = np.array(sorted(row for one in run for row in one.pooled))
            for rows in (path, pooled):
                rows[:, 0] = (rows[:, 0] - start).round(6)
            steps = np.diff(path[:, 0] // PATH_STEP, prepend=-1) > 0
            steps[-1] = True
            x1, y1, x2, y2 = best.box.round(1).tolist()
            entry.who, entry.kind, entry.box = person, "indexed", (x1, y1, x2, y2)
            entry.camera, entry.source = recording.camera, self._source
            entry.time = None if recording.start is None else best.time
            entry.offset, entry.first, entry.last = round(best.time - start, 6), *path[[0, -1], 0]
            entry.path, entry.pooled = path[steps], pooled
            yield entry


def _runs(tracklets: Sequence[Tracklet]) -> list[list[Tracklet]]:
    runs: list[list[Tracklet]] = []
    for one in sorted(tracklets, key=lambda one: one.start):
        if not runs or one.start - runs[-1][-1].end > SAME_APPEARANCE:
            runs.append([])
        runs[-1].append(one)
    return runs

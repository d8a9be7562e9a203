"""A stretch of a recording as appearances, each of someone new or of someone already indexed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from reid_sdk.cameras.association import SURE
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.entries import best_observation, pooled_entry
from reid_sdk.cameras.fixtures import Places
from reid_sdk.cameras.manager import TrackletManager, cropper, stranger_baseline
from reid_sdk.cameras.motion import turns_at_edge
from reid_sdk.cameras.packing import pack
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracklets import Crop, Residual, Tracklet
from reid_sdk.gallery import Entry, NewEntry
from reid_sdk.gallery.records import SAME_APPEARANCE, Group
from reid_sdk.gallery.revisions import Basis
from reid_sdk.indexing.neighbours import Neighbours
from reid_sdk.indexing.votes import Owner, moves, owner_of
from reid_sdk.matching.pooling import pool_views
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.frames import Frame
from reid_sdk.video.recordings import Recording

LEAST_SECONDS = 0.25  # good ones, for an appearance to be worth finding
PATH_STEP = 0.5  # seconds between the boxes that are kept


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
        self._new_engine = partial(
            IdentityEngine, *model, site, math.inf, TrackerSettings(), live=False
        )
        self._engine = self._new_engine()
        self._manager = TrackletManager(self._engine)
        self.first, self.last, self.last_seen = math.inf, -math.inf, -math.inf  # offsets
        self._own: list[Tracklet] = []
        self._vectors: dict[tuple[float, ...], np.ndarray] = {}  # by each crop's time and box
        self._residuals = defaultdict[int, list[Residual]](list)  # by tracklet
        self._moves: dict[Entry, Owner] = {}

    @property
    def is_full(self) -> bool:
        """Half of the engine's window is left for the neighbours that it is decided with."""
        return self._engine.room <= self._engine.window.tracklets // 2

    def add(self, frame: Frame, found: Detections) -> None:
        boxes = Boxes.check(frame.picture, *found).unmasked(self._site, self._camera)
        crops_of = cropper(self._reid.embedder, frame.picture, boxes, pictures=True)
        time = self._start + frame.offset

        def embed(rows: list[int]) -> Sequence[Crop]:
            crops = crops_of(rows)
            for box, crop in zip(boxes.xyxy[rows].tolist(), crops, strict=True):
                self._vectors[(time, *box)] = crop.vector
            return crops

        if any(self._manager.follow(self._camera, boxes, time, embed)):
            self.last_seen = frame.offset
        self.first, self.last = min(self.first, frame.offset), frame.offset

    def decide(self) -> None:
        self._manager.finish()
        self._own = self._engine.bank.table.tracklets[:]
        for residual in self._engine.statistics.residuals():
            self._residuals[residual.tracklet].append(residual)

    def link(self) -> Basis:
        """Decide it again with what the gallery has indexed near it, and return what that was."""
        if not self._engine.bank.identities:
            return Basis()
        place = self._source, self._recording.start, (self.first, self.last)
        neighbours = Neighbours(self._reid.gallery, self._engine, *place)
        unseen = neighbours.load(self._named)
        if loaded := neighbours.revised | neighbours.anchors:
            self._engine.reconsider(self._own, unseen)
        self._moves = moves(loaded)
        return Basis(neighbours.revised, neighbours.anchors)

    def unlink(self) -> None:
        """Go back to how it was decided by itself."""
        self._engine, self._moves = self._new_engine(), {}
        for tracklet in self._own:
            tracklet.row, tracklet.identity = -1, None
        self._engine.restore(None, self._own)
        self._engine.statistics.add_residuals(chain.from_iterable(self._residuals.values()))
        self._engine.cluster()

    def groups(self) -> tuple[list[Group], Group]:
        """Each person's appearances, and nobody's."""
        own, moved = defaultdict(list), defaultdict(list)
        for tracklet in self._own:
            own[owner_of(tracklet.identity)].append(tracklet)
        for entry, owner in self._moves.items():
            moved[owner].append(entry.entry)
        people = [
            Group(one if isinstance(one, int) else None, [*self._entries(own[one])], moved[one])
            for one in filter(None, {**own, **moved})
        ]
        people = [group for group in people if group.new or group.moved]
        people.sort(key=lambda group: group.new[0].first or 0 if group.new else 0)
        return people, Group(None, self._glimpses(own[None]), moved[None])

    def _glimpses(self, tracklets: Sequence[Tracklet]) -> list[NewEntry]:
        """What the detector was sure of, but was too brief or too still to count as a person."""
        places, groups = Places(), defaultdict(list)
        for one in tracklets:
            if one.scores >= SURE * len(one.path):
                groups[places.add(np.mean(one.path, axis=0)[1:], one.seconds)].append(one)
        return [entry for group in groups.values() for entry in self._entries(group)]

    def _entries(self, tracklets: Sequence[Tracklet]) -> Iterator[NewEntry]:
        recording, start = self._recording, self._start
        for run in _runs(tracklets):
            if sum(one.seconds for one in run) < LEAST_SECONDS:
                continue
            entry, best = pooled_entry(run), best_observation(run)
            assert best
            path = np.array(sorted(row for one in run for row in one.path))
            pooled = np.array(sorted(row for one in run for row in one.pooled))
            vectors = np.array([self._vectors[tuple(row[:5])] for row in pooled.tolist()])
            entry.views = pool_views(pooled[:, 0], pooled[:, 5], vectors)
            for rows in (path, pooled):
                rows[:, 0] = (rows[:, 0] - start).round(6)
            steps = np.diff(path[:, 0] // PATH_STEP, prepend=-1) > 0
            steps[-1] = True
            x1, y1, x2, y2 = best.box.round(1).tolist()
            entry.kind, entry.box = "indexed", (x1, y1, x2, y2)
            entry.camera, entry.source = recording.camera, self._source
            entry.time = None if recording.start is None else best.time
            entry.offset, entry.first, entry.last = round(best.time - start, 6), *path[[0, -1], 0]
            entry.path, entry.pooled = path[steps], pooled
            residuals = [held.vector for one in run for held in self._residuals[one.number]]
            entry.tracklets = pack(run, residuals, start)
            yield entry


def _runs(tracklets: Sequence[Tracklet]) -> list[list[Tracklet]]:
    runs: list[list[Tracklet]] = []
    for one in sorted(tracklets, key=lambda one: one.start):
        if not runs or _has_left(runs[-1], one):
            runs.append([])
        runs[-1].append(one)
    return runs


def _has_left(run: Sequence[Tracklet], after: Tracklet) -> bool:
    """Who walks in is often not who walked out, and a revision can only move whole appearances."""
    if after.start - run[-1].end > SAME_APPEARANCE:
        return True
    before = next((one for one in reversed(run) if len(one.path) > 2), run[-1])  # with a course
    lost, found = before.kinematics()[0][1], after.kinematics()[0][0]
    return bool(turns_at_edge(lost, found, np.array(after.frame_size)))

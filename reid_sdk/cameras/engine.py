"""The identity engine: it decides which tracklets are one person, over a sliding window."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from reid_sdk.cameras import clustering
from reid_sdk.cameras.appearance import SiteStatistics
from reid_sdk.cameras.association import Step
from reid_sdk.cameras.evidence import Evidence
from reid_sdk.cameras.identities import IdentityBank
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.table import NOBODY, rows_of
from reid_sdk.cameras.tracklets import Identity, Tracklet

NO_CLOCK = -1  # of a stored tracklet whose time cannot be compared with any other
ROUNDS = 3  # with hindsight, in which the site's statistics and its people refine each other
BRIEF = 0.1  # good seconds, under which a tracklet waits for the last of those rounds
GROWTH = 0.1  # the share of new tracklets at which a live window is decided afresh
KEPT = 8  # frozen tracklets of each person
WAITING = 8  # crops, at each of which a tracklet that is nobody yet is decided again
LOADED_SECONDS = 2.0  # the good seconds that an entry from the gallery counts for


class Window(NamedTuple):
    """How much is open to revision, and when all of it is decided afresh."""

    tracklets: int
    seconds: float  # at the latest, and later as frozen tracklets add to the cost


LIVE, HINDSIGHT = Window(400, 10.0), Window(2500, 600.0)


class IdentityEngine:
    """Works in memory alone, and lists what it did in `bank.changes`. Not safe between threads."""

    def __init__(
        self,
        dimension: int,
        baseline: float,
        site: Site | None,
        link_window: float,
        settings: TrackerSettings,
        *,
        live: bool,
    ) -> None:
        """Unless it is `live`, a tracklet has no identity until its window is decided."""
        self.bank, self.settings = IdentityBank(dimension, site), settings
        self.statistics = SiteStatistics(dimension, baseline, settings)
        self._evidence = Evidence(self.bank, self.statistics, settings)
        self.link_window, self.numbers = link_window, count(1)
        self._table, self._live, self.window = self.bank.table, live, LIVE if live else HINDSIGHT
        self._stale: dict[Tracklet, None] = {}  # whose rows are behind
        self._since: dict[str, float] = {}  # each camera's first time after the last clustering
        self._undecided: dict[Tracklet, None] = {}  # that have had a crop since then
        self._born, self._slid = 0, True

    def advance(self, camera: str, step: Step, time: float) -> list[Tracklet]:
        """Take in one frame. Return the tracklets that were decided."""
        self.statistics.add_residuals(step.residuals)
        self.bank.changes.splits += step.splits
        seen = [tracklet for tracklet in step.tracklets if tracklet]
        self._stale |= dict.fromkeys(seen)
        self._born += sum(len(tracklet.path) == 1 for tracklet in seen)
        self._undecided |= dict.fromkeys(step.embedded)
        self.end(step.ended)
        due = self._twice_in(seen)
        waited, window = abs(time - self._since.setdefault(camera, time)), self.window
        if self._undecided and waited >= 1:
            free = int(np.count_nonzero(~self._table.columns["frozen"]))
            room = GROWTH * min(len(self._table), window.tracklets)
            room = room if self._live else max(room, window.tracklets - free)
            longest = window.seconds * max(1, len(self._table) / window.tracklets)
            if waited >= longest or self._born > room:
                return self.cluster()
        if self._live:
            due += [one for one in step.embedded if _has_doubled(one.crops) and not one.frozen]
            due += [one for one in step.embedded if not one.identity and one.crops < WAITING]
            due += [one for one in seen if not one.identity and _has_doubled(len(one.path))]
            due += [one for one in step.ended if one.trusted and not one.identity and one.row >= 0]
        if due := list(dict.fromkeys(due)):
            self._assign(due)
        return due

    def end(self, tracklets: Iterable[Tracklet]) -> None:
        for tracklet in tracklets:
            self._stale[tracklet] = self.bank.changes.tracklets[tracklet] = None

    def cluster(self, guess: np.ndarray | None = None, unseen: int = 0) -> list[Tracklet]:
        """Decide afresh every tracklet that is not frozen, and return them.

        The site's statistics start from the labels in `guess`, or else from the present ones.
        `unseen` is how many more people the loaded ones were picked from, for being alike.
        """
        self._refresh(list(self._stale))
        self._since, self._undecided, self._born, self._slid = {}, {}, 0, False
        table = self._table
        if not len(rows := np.flatnonzero(~table.columns["frozen"])):
            return []
        labels = table.columns["label"].copy() if guess is None else guess
        telling = table.columns["seconds"] >= BRIEF
        for left in reversed(range(ROUNDS if telling[rows].any() and not self._live else 1)):
            self._evidence.fit_site(labels, unseen)
            nodes = self._evidence.neighbourhood(rows)
            nodes = nodes[telling[nodes]] if left else nodes
            graph = self._evidence.graph(nodes, len(nodes), self.link_window)
            found = clustering.cluster(graph, table.columns["label"][nodes])
            labels[nodes] = np.where(found == NOBODY, NOBODY, found + labels.max() + 1)
        found = clustering.dissolve(graph, found)
        self.bank.regroup(tracklets := [table.tracklets[row] for row in nodes], found)
        return tracklets[: len(rows)]

    def reconsider(self, own: Sequence[Tracklet], unseen: int) -> None:
        """Decide `own` again with what was restored since, as if all of it had come at once."""
        for tracklet in own:
            self.bank.move(tracklet, None)
        columns = self._table.columns
        self.cluster(np.where(columns["frozen"], columns["label"], NOBODY), unseen)

    def load(
        self,
        identity: Identity,
        camera: str,
        clock: int,
        span: tuple[float, float],
        vector: np.ndarray,
        shift: float = 0.0,
    ) -> Tracklet:
        """Add a tracklet that is known only by its stored vector."""
        tracklet = Tracklet(
            next(self.numbers), camera, clock, *span, shift, frozen=True, total=vector
        )
        tracklet.seconds, tracklet.weight, tracklet.person = LOADED_SECONDS, 1.0, identity.person
        self.restore(identity, [tracklet])
        return tracklet

    def restore(self, identity: Identity | None, tracklets: list[Tracklet]) -> None:
        """Add tracklets that an earlier run decided."""
        self._refresh(tracklets)
        for tracklet in tracklets:
            self.bank.move(tracklet, identity)
            self.bank.changes.tracklets.pop(tracklet, None)

    def give(self, tracklet: Tracklet, identity: Identity) -> None:
        """Hand a tracklet to whom it was recognised as, with its whole identity if that can be."""
        self._refresh(list(self._stale))
        bank, own = self.bank, tracklet.identity
        if own is not identity:
            if own and own.name is None and bank.can_join(own.tracklets, identity):
                bank.merge(own, identity)
            elif not tracklet.frozen and bank.can_join([tracklet], identity):
                bank.move(tracklet, identity)
        if tracklet.identity is identity:
            bank.freeze(tracklet)

    def forget(self, tracklets: Sequence[Tracklet]) -> None:
        """Drop tracklets, and what they added to the site's statistics."""
        self._drop(tracklets)
        self._evidence.fit_site(self._table.columns["label"])

    def shift(self, seconds: float) -> None:
        """Move the present clock along, so that ages carry over to a new one."""
        for tracklet in self._table.tracklets:
            tracklet.lag += seconds
        self._table.columns["lag"] += seconds

    @property
    def room(self) -> int:
        """How many more tracklets its window should hold. Without `slide`, it goes on growing."""
        return max(0, self.window.tracklets - len(self._table) - self._born)

    def is_behind(self, now: Callable[[str], float]) -> bool:
        """Whether tracklets are about to pass the link window before they were clustered."""
        return any(self._is_past(one, now) for one in self._undecided)

    def drop_past(self, now: Callable[[str], float]) -> None:
        """Let go of the tracklets that are too old to link to. `now` gives each camera's time."""
        self._drop([one for one in self._table.tracklets if self._is_past(one, now)])

    def slide(self) -> bool:
        """After a clustering, freeze what no longer fits in the window. Return whether any was."""
        is_due, self._slid = not self._slid, True
        room = self.window.tracklets if self._live else self.window.tracklets // 2
        if not is_due or np.count_nonzero(~self._table.columns["frozen"]) <= room:
            return False
        free = [one for one in self._table.tracklets if not one.open and not one.frozen]
        oldest = sorted(free, key=lambda one: one.number)[:-room]
        leaving = [one for one in oldest if not one.identity]
        for tracklet in oldest:
            self.bank.freeze(tracklet)
        for identity in dict.fromkeys(one.identity for one in oldest if one.identity):
            own = [one for one in identity.tracklets if one.frozen and not one.open]
            own.sort(key=lambda one: one.number)  # the latest stays, and the longest of the rest
            leaving += sorted(own[:-1], key=lambda one: -one.seconds)[KEPT - 1 :]
        self._drop(leaving)
        return True

    def _is_past(self, tracklet: Tracklet, now: Callable[[str], float]) -> bool:
        return abs(now(tracklet.camera) - tracklet.end - tracklet.lag) > self.link_window

    def _drop(self, tracklets: Sequence[Tracklet]) -> None:
        if tracklets:
            self._refresh(list(self._stale))
            self.bank.drop(tracklets)
            self._undecided = {one: None for one in self._undecided if one.row >= 0}

    def _twice_in(self, seen: list[Tracklet]) -> list[Tracklet]:
        """Those whose identity is in the frame already, as when a lost tracklet comes back."""
        holders: dict[Identity, Tracklet] = {}
        ranked = sorted(seen, key=lambda one: (not one.frozen, one.start))
        twice = [t for t in ranked if t.identity and holders.setdefault(t.identity, t) is not t]
        for tracklet in twice:
            self.bank.freeze(tracklet, frozen=False)
        return twice

    def _assign(self, tracklets: list[Tracklet]) -> None:
        """Decide a few tracklets now, against people as they stand."""
        latest = {one.camera: one.end for one in tracklets}
        in_view = [t for t in self._stale if t.open and t.end >= latest.get(t.camera, t.end)]
        in_view = [one for one in in_view if one.row >= 0]
        self._table.columns["end"][rows_of(in_view)] = [one.end for one in in_view]
        later = set(in_view) - set(tracklets)
        self._refresh([*dict.fromkeys([*(t for t in self._stale if t not in later), *tracklets])])
        nodes = self._evidence.neighbourhood(rows_of(tracklets))
        graph = self._evidence.graph(nodes, len(tracklets), self.link_window)
        labels = self._table.columns["label"][nodes]
        found = clustering.reassign(graph, labels, np.arange(len(tracklets)))
        if (found != labels).any():
            self.bank.regroup([self._table.tracklets[row] for row in nodes], found)

    def _refresh(self, tracklets: list[Tracklet]) -> None:
        table = self._table
        for tracklet in tracklets:
            table.put(tracklet)
            self._stale.pop(tracklet, None)
        rows = rows_of(tracklets)
        cameras = table.columns["camera"][rows]
        table.normalised[rows] = self.statistics.normalise(table.raw[rows], cameras)


def _has_doubled(count: int) -> bool:
    return count & (count - 1) == 0

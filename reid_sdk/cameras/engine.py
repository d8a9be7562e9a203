"""The identity engine: it decides which tracklets are one person, over a sliding window."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from reid_sdk.cameras import clustering, motion
from reid_sdk.cameras.appearance import SiteStatistics
from reid_sdk.cameras.association import Step
from reid_sdk.cameras.exclusion import conflicts
from reid_sdk.cameras.identities import IdentityBank
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.table import NOBODY, rows_of
from reid_sdk.cameras.tracklets import Identity, Tracklet
from reid_sdk.matching.nearest import blocks

NO_CLOCK = -1  # of a stored tracklet whose time cannot be compared with any other
ROUNDS = 3  # with hindsight, in which the site's statistics and its people refine each other
KEPT = 8  # frozen tracklets of each person
SHORTLIST = 4  # the most similar tracklets, whose people a tracklet is compared with
PROBATION = 0.25  # seconds for which a trusted but hidden newcomer waits to be recognised
PRIOR_RETURNS, PRIOR_ARRIVALS = 1.0, 5.0  # what is assumed of a site before anyone has come back
LOADED_SECONDS = 2.0  # the good seconds that an entry from the gallery counts for


class Window(NamedTuple):
    """How much is open to revision, and when all of it is decided afresh."""

    tracklets: int
    growth: float  # after this share of them is new, and at least a second has passed
    seconds: float  # or after this long


LIVE, HINDSIGHT = Window(600, 0.05, 10.0), Window(2500, 0.5, 600.0)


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
        self.link_window, self.numbers = link_window, count(1)
        self._table, self._live, self._window = self.bank.table, live, LIVE if live else HINDSIGHT
        self._stale: dict[Tracklet, None] = {}  # whose rows are behind
        self._since: dict[str, float] = {}  # each camera's first time after the last clustering
        self._undecided: dict[Tracklet, None] = {}  # that have had a crop since then
        self._born, self._slid = 0, True
        self._prior = math.log(PRIOR_RETURNS / PRIOR_ARRIVALS) + settings.return_odds
        self._usual_scores = np.ones(0)  # of each camera's moving people

    def advance(self, camera: str, step: Step, time: float) -> list[Tracklet]:
        """Take in one frame. Return the tracklets that were decided."""
        self.statistics.add_residuals(step.residuals)
        self.bank.changes.splits += step.splits
        seen = [tracklet for tracklet in step.tracklets if tracklet]
        self._stale |= dict.fromkeys(seen)
        self._born += sum(len(tracklet.path) == 1 for tracklet in seen)
        self._undecided |= dict.fromkeys(step.embedded)
        self.end(step.ended)
        waited, window = abs(time - self._since.setdefault(camera, time)), self._window
        if self._undecided and waited >= 1:
            held = min(len(self._table), window.tracklets) if self._live else window.tracklets
            if waited >= window.seconds or self._born > window.growth * held:
                return self.cluster()
        due = self._twice_in(seen)
        if self._live:
            due += [one for one in step.embedded if _is_due(one) and not one.frozen]
            due += [one for one in step.ended if one.trusted and not one.identity and one.row >= 0]
        if due := list(dict.fromkeys(due)):
            self._assign(due)
        return due

    def end(self, tracklets: Iterable[Tracklet]) -> None:
        for tracklet in tracklets:
            self._stale[tracklet] = self.bank.changes.tracklets[tracklet] = None

    def cluster(self) -> list[Tracklet]:
        """Decide afresh every tracklet that is not frozen, and return them."""
        self._refresh(list(self._stale))
        self._since, self._undecided, self._born, self._slid = {}, {}, 0, False
        rows = np.flatnonzero(~self._table.columns["frozen"])
        return self._cluster(rows, 1 if self._live else ROUNDS) if len(rows) else []

    def link(self, tracklets: Sequence[Tracklet], unseen: int) -> None:
        """Join whole identities to loaded ones, who were picked from `unseen` more people."""
        for tracklet in self._table.tracklets:
            self.bank.freeze(tracklet, frozen=tracklet.identity is not None)
        self._cluster(rows_of(tracklets), 1, unseen)

    def _cluster(self, rows: np.ndarray, rounds: int, unseen: int = 0) -> list[Tracklet]:
        table = self._table
        labels = table.columns["label"].copy()
        for _ in range(rounds):
            self._fit_site(labels, unseen)
            nodes = self._neighbourhood(rows)
            graph = self._graph(nodes, len(nodes))
            found = clustering.cluster(graph, table.columns["label"][nodes])
            labels[nodes] = np.where(found == NOBODY, NOBODY, found + labels.max() + 1)
        self.bank.regroup(tracklets := [table.tracklets[row] for row in nodes], found)
        return tracklets[: len(rows)]

    def load(
        self,
        identity: Identity,
        camera: str,
        clock: int,
        span: tuple[float, float],
        vector: np.ndarray,
    ) -> Tracklet:
        """Add a tracklet that is known only by its stored vector."""
        tracklet = Tracklet(next(self.numbers), camera, clock, *span, frozen=True, total=vector)
        tracklet.seconds, tracklet.weight, tracklet.person = LOADED_SECONDS, 1.0, identity.person
        self._refresh([tracklet])
        self.bank.move(tracklet, identity)
        del self.bank.changes.tracklets[tracklet]
        return tracklet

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
        self._fit_site(self._table.columns["label"])

    def shift(self, seconds: float) -> None:
        """Move the present clock along, so that ages carry over to a new one."""
        for tracklet in self._table.tracklets:
            tracklet.lag += seconds
        self._table.columns["lag"] += seconds

    def is_behind(self, camera: str, time: float) -> bool:
        """Whether tracklets are about to pass the link window before they were clustered."""
        return any(self._is_past(one, camera, time) for one in self._undecided)

    def drop_past(self, camera: str, time: float) -> None:
        """Let go of the tracklets that are too old to link to."""
        self._drop([one for one in self._table.tracklets if self._is_past(one, camera, time)])

    def slide(self) -> bool:
        """After a clustering, freeze what no longer fits in the window. Return whether any was."""
        is_due, self._slid = not self._slid, True
        room = self._window.tracklets if self._live else self._window.tracklets // 2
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

    def _is_past(self, tracklet: Tracklet, camera: str, time: float) -> bool:
        """One camera's time does not end another's open tracklets."""
        is_over = not tracklet.open or tracklet.camera == camera
        return is_over and abs(time - tracklet.end - tracklet.lag) > self.link_window

    def _drop(self, tracklets: Sequence[Tracklet]) -> None:
        if tracklets:
            self._refresh(list(self._stale))
            self.bank.drop(tracklets)
            self._undecided = {one: None for one in self._undecided if one.row >= 0}

    def _twice_in(self, seen: list[Tracklet]) -> list[Tracklet]:
        """Those whose identity is in the frame already, as when a lost tracklet comes back."""
        holders: dict[Identity, Tracklet] = {}
        ranked = sorted(
            (one for one in seen if one.identity), key=lambda t: (not t.frozen, t.start)
        )
        twice = [one for one in ranked if holders.setdefault(one.identity, one) is not one]  # type: ignore[arg-type]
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
        nodes = self._neighbourhood(rows_of(tracklets))
        graph, labels = self._graph(nodes, len(tracklets)), self._table.columns["label"][nodes]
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

    def _lively(self, columns: np.ndarray) -> np.ndarray:
        """Whether each tracklet moves, or else scores as well as those that do."""
        settings, usual = self.settings, np.append(self._usual_scores, 1)
        usual = np.minimum(
            usual[np.minimum(columns["camera"], len(usual) - 1)], settings.sure_score
        )
        moves = (columns["travel"] > settings.least_travel) & (
            columns["score"] >= settings.birth_score
        )
        return columns["trusted"] | moves | (columns["score"] >= usual)

    def _arrivals(self, columns: np.ndarray) -> np.ndarray:
        reliable = columns["seconds"] / (columns["seconds"] + self.settings.half_reliable)
        return (1 - columns["continues"]) * np.where(columns["trusted"], 1, np.sqrt(reliable))

    def _fit_site(self, labels: np.ndarray, unseen: int = 0) -> None:
        """Refit what the site says of scores, of looks, and of how often people come back."""
        table, settings = self._table, self.settings
        columns, cameras = table.columns, table.columns["camera"]
        walking = columns["seconds"] * (columns["travel"] > 2 * settings.least_travel)
        scores = np.bincount(cameras, walking * columns["score"])
        self._usual_scores = (scores + 1e-3) / (np.bincount(cameras, walking) + 1e-3)
        weights = columns["seconds"] / (columns["seconds"] + settings.half_reliable)
        self.statistics.fit(table.raw, weights * (self._lively(columns) + 1e-3), cameras, labels)
        table.normalised[:] = self.statistics.normalise(table.raw, cameras)
        known = labels != NOBODY
        _, people = np.unique(labels[known], return_inverse=True)
        visits = np.bincount(people, self._arrivals(columns)[known])
        returns = np.maximum(visits - 1, 0).sum()
        odds = (
            (returns + PRIOR_RETURNS) / (len(visits) + PRIOR_ARRIVALS) / (len(visits) + unseen + 1)
        )
        self._prior = math.log(odds) + settings.return_odds

    def _neighbourhood(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, and then all tracklets of the people who are like them, or were just here."""
        table, columns = self._table, self._table.columns
        if not len(others := np.setdiff1d(np.arange(len(table)), rows, assume_unique=True)):
            return rows
        near, ends = np.zeros(len(table), bool), columns["end"] + columns["shift"]
        starts = columns["start"][rows] + columns["shift"][rows]
        for camera in np.unique(columns["camera"][rows]):
            since = starts[columns["camera"][rows] == camera].min() - motion.LONGEST_GAP
            near |= (columns["camera"] == camera) & (ends >= since) & ~columns["loaded"]
        near &= columns["clock"] == columns["clock"][rows].max()
        near[rows], most = True, min(SHORTLIST, len(others))
        for block in blocks(len(rows), len(table)):
            scores = (table.normalised[rows[block]] @ table.normalised.T)[:, others]
            best = np.argpartition(-scores, most - 1, axis=1)[:, :most]
            near[others[best[np.take_along_axis(scores, best, 1) > self.statistics.threshold]]] = (
                True
            )
        people = columns["label"][near]
        near |= np.isin(columns["label"], people[people != NOBODY])
        return np.concatenate([rows, others[near[others]]])

    def _graph(self, nodes: np.ndarray, decided: int) -> clustering.Graph:
        """The evidence between the first `decided` of the nodes, and all of them."""
        table, settings, statistics = self._table, self.settings, self.statistics
        own, vectors = table.columns[nodes], table.normalised[nodes]
        weights, lively = (
            own["seconds"] / (own["seconds"] + settings.half_reliable),
            self._lively(own),
        )
        overlaps = conflicts(table, self.bank.site, nodes[:decided], nodes)
        rows = np.arange(len(nodes))
        if decided == len(nodes):
            a, b = np.nonzero(np.triu(overlaps))
            seen = (own["camera"][a] == own["camera"][b]) & (own["start"][a] <= own["end"][b])
            seen &= (own["start"][b] <= own["end"][a]) & lively[a] & lively[b]
            a, b = a[seen], b[seen]
            statistics.fit_strangers(_products(vectors, a, b), weights[a] * weights[b])
        else:
            since = own["start"][:decided].min() - motion.LONGEST_GAP
            rows = rows[np.isin(own["camera"], own["camera"][:decided]) & (own["end"] >= since)]
        a, b, _ = pairs = motion.continuations(own, rows, settings)
        looks = np.sqrt(weights[a] * weights[b]) * (_products(vectors, a, b) - statistics.threshold)
        ratios, beliefs = motion.compete(pairs, settings.rival_appearance * settings.slope * looks)
        support = np.zeros((decided, len(nodes)), np.float32)
        for i, j in ((a, b), (b, a)):
            support[i[i < decided], j[i < decided]] = np.log1p(ratios[i < decided])
        free = np.flatnonzero(~own["frozen"][:decided])
        table.columns["continues"][nodes[free]] = np.bincount(b, beliefs, len(nodes))[free].clip(
            0, 1
        )
        clear = [table.tracklets[row].visible >= settings.clear_share for row in nodes[:decided]]
        waited = ~own["open"] | (own["end"] - own["start"] > PROBATION)
        waited[:decided] |= clear
        return clustering.Graph(
            settings=settings,
            threshold=statistics.threshold,
            prior=self._prior,
            window=self.link_window,
            vectors=vectors,
            seconds=own["seconds"],
            lively=lively,
            needs_no_proof=own["trusted"] & waited,
            frozen=own["frozen"],
            open=own["open"],
            spans=np.column_stack([own["start"], own["end"]]) + own["lag"][:, None],
            cameras=own["camera"],
            in_view=(own["end"] - own["start"]) * ~own["loaded"],
            arrivals=self._arrivals(table.columns[nodes]) * ~own["loaded"],
            motion=support,
            overlaps=overlaps,
        )


def _products(vectors: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    parts = [
        np.einsum("ij,ij->i", vectors[some[part]], vectors[others[part]])
        for part in blocks(len(some), 4 * vectors.shape[1])
    ]
    return np.concatenate([np.empty(0, np.float32), *parts])


def _is_due(tracklet: Tracklet) -> bool:
    """Each time that its crops double, and at every crop while it may yet be someone."""
    crops = tracklet.crops
    return crops & (crops - 1) == 0 or (not tracklet.identity and crops < 8)

"""Weighing a table of tracklets: what its site is like, and the graph that is clustered."""

from __future__ import annotations

import math

import numpy as np

from reid_sdk.cameras import motion
from reid_sdk.cameras.appearance import SiteStatistics
from reid_sdk.cameras.association import SURE
from reid_sdk.cameras.clustering import Graph
from reid_sdk.cameras.exclusion import conflicts
from reid_sdk.cameras.identities import IdentityBank
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.table import NOBODY
from reid_sdk.matching.nearest import blocks

SHORTLIST = 4  # the most similar tracklets, whose people a tracklet is compared with
PROBATION = 0.25  # seconds for which a trusted but hidden newcomer waits to be recognised
MOST_VISITS = 10.0  # past which a newcomer needs to show no more
LEGIBLE = 128.0  # pixels of height, under which more and more of a detector's finds are clutter
PRIOR_PEOPLE = 5.0  # who are assumed to have come once, so that a few returns prove little


class Evidence:
    def __init__(
        self, bank: IdentityBank, statistics: SiteStatistics, settings: TrackerSettings
    ) -> None:
        self._table, self._site = bank.table, bank.site
        self._statistics, self._settings = statistics, settings
        self._fit_returns(0, 0, 0)
        self._walkers = np.zeros((2, 1))  # by camera: their seconds times their scores, and seconds

    def fit_site(self, labels: np.ndarray, unseen: int = 0) -> None:
        """Refit what the site says of scores, of looks, and of how often people come back."""
        table, settings, statistics = self._table, self._settings, self._statistics
        columns, cameras = table.columns, table.columns["camera"]
        walking = columns["seconds"] * (columns["travel"] > settings.least_travel)
        spare = len(table.cameras) + 1  # the last place stands for any camera that comes later
        sums = walking * columns["score"], walking
        self._walkers = np.array([np.bincount(cameras, each, spare) for each in sums])

        weights = settings.reliability(columns["seconds"]) * (self._lively(columns) + 1e-3)
        statistics.fit(table.raw, weights, cameras, labels)
        table.normalised[:] = statistics.normalise(table.raw, cameras)
        statistics.fit_cohort(table.normalised, labels)

        known = labels != NOBODY
        _, people = np.unique(labels[known], return_inverse=True)
        arrivals = self._arrivals(columns)
        visits = np.bincount(people, arrivals[known])
        if not known.any():  # false returns would vouch for each other, so start by expecting none
            visits = np.ones(round(arrivals @ self._lively(columns)))
        self._fit_returns(np.maximum(visits - 1, 0).sum(), len(visits), unseen)

    def neighbourhood(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, and then all tracklets of the people who are like them, or were just here."""
        table, columns = self._table, self._table.columns
        if not len(others := np.setdiff1d(np.arange(len(table)), rows, assume_unique=True)):
            return rows
        near = self._just_before(columns, rows) & (columns["clock"] == columns["clock"][rows].max())
        near[rows], most = True, min(SHORTLIST, len(others))
        for block in blocks(len(rows), len(table)):
            scores = (table.normalised[rows[block]] @ table.normalised.T)[:, others]
            best = np.argpartition(-scores, most - 1, axis=1)[:, :most]
            alike = np.take_along_axis(scores, best, 1) > self._statistics.threshold
            near[others[best[alike]]] = True
        people = columns["label"][near]
        near |= np.isin(columns["label"], people[people != NOBODY])
        return np.concatenate([rows, others[near[others]]])

    def graph(self, nodes: np.ndarray, decided: int, link_window: float) -> Graph:
        """The evidence between the first `decided` of the nodes, and all of them."""
        table, settings, statistics = self._table, self._settings, self._statistics
        rows, vectors = nodes[:decided], table.normalised[nodes]
        table.columns["crowding"][rows] = statistics.crowding(vectors[:decided])
        own = table.columns[nodes]
        overlaps, lively = conflicts(table, self._site, rows, nodes), self._lively(own)
        if decided == len(nodes):
            self._fit_strangers(own, vectors, np.triu(overlaps) * np.outer(lively, lively))
        thresholds = statistics.threshold + settings.crowding * own["crowding"]
        thresholds += own["loaded"] * 2 * self._picked / settings.slope  # a pair takes the mean
        support, continues = self._motion(own, vectors, thresholds, decided)
        free = np.flatnonzero(~own["frozen"][:decided])
        table.columns["continues"][nodes[free]] = own["continues"][free] = continues[free]
        waited = ~own["open"] | (own["end"] - own["start"] > PROBATION)
        waited[:decided] |= [table.tracklets[row].visible >= settings.clear_share for row in rows]
        return Graph(
            settings=settings,
            prior=self._prior,
            least_seconds=self._least_seconds,
            window=link_window,
            vectors=vectors,
            thresholds=thresholds,
            seconds=own["seconds"],
            lively=lively,
            needs_no_proof=own["trusted"] & waited,
            frozen=own["frozen"],
            open=own["open"],
            spans=np.column_stack([own["start"], own["end"]]) + own["lag"][:, None],
            cameras=own["camera"],
            in_view=(own["end"] - own["start"]) * ~own["loaded"],
            arrivals=self._arrivals(own) * ~own["loaded"],
            motion=support,
            overlaps=overlaps,
        )

    def _fit_returns(self, returns: float, people: int, unseen: int) -> None:
        """An arrival is one given person by the odds of any return, shared among everyone."""
        rate, settings = returns / (people + PRIOR_PEOPLE), self._settings
        self._prior = math.log(rate + settings.least_returns) - math.log1p(
            min(people, settings.most_people)
        )
        self._picked = math.log1p(unseen / (people + 1))  # the odds that loaded people forfeit
        self._least_seconds = (
            settings.least_seconds * min(MOST_VISITS, 1 + rate) ** settings.returning_site
        )

    def _fit_strangers(self, own: np.ndarray, vectors: np.ndarray, apart: np.ndarray) -> None:
        a, b = np.nonzero(apart)
        cameras, starts, ends = own["camera"], own["start"], own["end"]
        at_once = (cameras[a] == cameras[b]) & (starts[a] <= ends[b]) & (starts[b] <= ends[a])
        a, b, weights = a[at_once], b[at_once], self._settings.reliability(own["seconds"])
        self._statistics.fit_strangers(_products(vectors, a, b), weights[a] * weights[b])

    def _motion(
        self, own: np.ndarray, vectors: np.ndarray, thresholds: np.ndarray, decided: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """What motion adds to each pair's odds, and the chance that each continues another."""
        settings, weights = self._settings, self._settings.reliability(own["seconds"])
        rows = np.flatnonzero(self._just_before(own, np.arange(decided)))
        a, b, _ = pairs = motion.continuations(own, rows, settings)
        excess = _products(vectors, a, b) - (thresholds[a] + thresholds[b]) / 2
        looks = settings.slope * np.sqrt(weights[a] * weights[b]) * excess
        ratios, beliefs = motion.compete(pairs, settings.rival_appearance * looks)
        support = np.zeros((decided, len(own)), np.float32)
        for i, j in ((a, b), (b, a)):
            support[i[i < decided], j[i < decided]] = np.log1p(ratios[i < decided])
        return support, np.bincount(b, beliefs, len(own)).clip(0, 1)

    def _just_before(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether each was in a camera of `rows` late enough to lead to one of them, or later."""
        since = np.full(len(self._table.cameras), np.inf)
        starts = columns["start"][rows] + columns["shift"][rows]
        np.minimum.at(since, columns["camera"][rows], starts - motion.LONGEST_GAP)
        return (columns["end"] + columns["shift"] >= since[columns["camera"]]) & ~columns["loaded"]

    def _lively(self, columns: np.ndarray) -> np.ndarray:
        """Whether each tracklet moves, or else scores as well as those that do.

        A small box must be surer, most of all before its camera has shown any walker.
        """
        settings, scores = self._settings, columns["score"]
        small = (1 - columns["ends"][:, :, 2].mean(axis=1) / LEGIBLE).clip(0)
        prior = SURE + small * (settings.sure_score - SURE)
        sure = settings.sure_score + small * (1 - settings.sure_score)
        total, seconds = self._walkers.take(columns["camera"], axis=1, mode="clip")
        usual = np.minimum((total + prior) / (seconds + 1), sure)
        moves = (columns["travel"] > settings.least_travel) & (scores >= settings.birth_score)
        return columns["trusted"] | moves | (scores >= usual)

    def _arrivals(self, columns: np.ndarray) -> np.ndarray:
        real = np.where(columns["trusted"], 1, self._settings.reliability(columns["seconds"]))
        return (1 - columns["continues"]) * np.sqrt(real)


def _products(vectors: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    parts = [
        np.einsum("ij,ij->i", vectors[some[part]], vectors[others[part]])
        for part in blocks(len(some), 4 * vectors.shape[1])
    ]
    return np.concatenate([np.empty(0, np.float32), *parts])

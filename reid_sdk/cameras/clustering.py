"""Grouping tracklets into people, by the log odds that two groups are one person.

odds = slope · reliability · (similarity - threshold)      appearance, by average linkage
     + log(exp(prior) + exp(motion) - 1)                   a return, or else a continuation
     + min(never_together · meetings, most_unmet)          that two people would have had
     - overlap_cost · seconds seen at once
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from reid_sdk.cameras.exclusion import CERTAIN
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.table import NOBODY

NEVER = -1e6
TOLERATED = 0.25  # the share of the smaller cluster that may conflict, and then be taken out
SLIP = 0.5  # good seconds seen at once that a double detection can explain
MOVING, ENOUGH = 0.25, 3.0  # the share of a person's seconds, or how many, that are no fixture's


@dataclass(frozen=True)
class Graph:
    """N tracklets, of which the first R can be decided. Pairwise arrays are (R, N)."""

    settings: TrackerSettings
    prior: float  # the log odds that someone who arrives is one given person
    least_seconds: float  # that make a new person
    window: float  # the longest that a person can go unseen
    vectors: np.ndarray
    thresholds: np.ndarray  # the similarity to each that says nothing
    seconds: np.ndarray
    lively: np.ndarray  # false for what may be a fixture
    needs_no_proof: np.ndarray  # a person if they are nobody else, however briefly seen
    frozen: np.ndarray
    open: np.ndarray
    spans: np.ndarray  # (N, 2)
    cameras: np.ndarray
    in_view: np.ndarray  # seconds in which whoever else was there is known
    arrivals: np.ndarray  # the chance that it starts a visit, and does not continue one
    motion: np.ndarray
    overlaps: np.ndarray

    def odds(self, excess: np.ndarray, reliability: np.ndarray, motion: np.ndarray) -> np.ndarray:
        looks = self.settings.slope * np.sqrt(reliability) * excess
        return looks + np.log(math.exp(self.prior) + np.expm1(motion.clip(0, 30)))

    def is_enough(self, seconds: Any, longest: Any) -> Any:
        """Whether these good seconds, with so many in one tracklet, make a new person."""
        return (seconds >= self.least_seconds) & (longest >= self.settings.least_run)

    def are_people(self, labels: np.ndarray) -> np.ndarray:
        """For each cluster, whether it shows enough to be a person of its own."""
        lively = self.seconds * self.lively
        good, longest = np.bincount(labels, lively), np.zeros(labels.max() + 1)
        np.maximum.at(longest, labels, lively)
        enough = self.is_enough(good, longest)
        enough &= good >= np.minimum(MOVING * np.bincount(labels, self.seconds), ENOUGH)
        return enough | (np.bincount(labels, self.frozen) > 0)

    def in_fixtures(self, labels: np.ndarray) -> np.ndarray:
        """For each tracklet, whether its cluster is no person, and was long in view unmoving."""
        still = np.bincount(labels, self.seconds * ~self.lively)
        return (~self.are_people(labels) & (still > ENOUGH))[labels]


def cluster(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Decide every tracklet afresh, but for the frozen, which `labels` keeps together."""
    alone = labels.max() + 1 + np.arange(len(labels))
    labels = _agglomerate(graph, np.where(graph.frozen, labels, alone), TOLERATED)
    if ((evicted := _evict(graph, labels)) != labels).any():
        labels = _agglomerate(graph, evicted, 0)
    rows = np.flatnonzero(~graph.frozen & ~graph.in_fixtures(labels))
    labels = reassign(graph, np.where(graph.are_people(labels)[labels], labels, NOBODY), rows)
    # A fixture passes for a person while someone is mistaken for it, and they may just have left.
    return np.where(graph.in_fixtures(labels - NOBODY), NOBODY, labels)


class _Clusters:
    """Running sums, against which one tracklet at a time is weighed. Place 0 is nobody."""

    def __init__(self, graph: Graph, labels: np.ndarray, spare: int = 0) -> None:
        """There is room for `spare` more clusters."""
        known, places = np.unique(np.append(labels, NOBODY), return_inverse=True)
        self.places, self.count = places[:-1], len(known)
        self._graph, self._labels = graph, np.append(known, known.max() + 1 + np.arange(spare))
        self._weights = weights = graph.settings.reliability(graph.seconds)
        room, summed = self.count + spare, (weights, graph.seconds, weights * graph.thresholds)
        self._sums = members(self.places, room, weights) @ graph.vectors
        self._squares = np.einsum("ij,ij->i", self._sums, self._sums)
        self._totals, self.seconds, self._bars = (np.bincount(self.places, s, room) for s in summed)
        self._first, self._last = _spans(graph, self.places, room)

    @property
    def labels(self) -> np.ndarray:
        return self._labels[self.places]

    def move(self, row: int, place: int) -> None:
        graph, (start, end) = self._graph, self._graph.spans[row]
        for at, sign in ((self.places[row], -1), (place, 1)):
            if at:
                weight = sign * self._weights[row]
                self._sums[at] += weight * graph.vectors[row]
                self._squares[at] = self._sums[at] @ self._sums[at]
                self._totals[at] += weight
                self._bars[at] += weight * graph.thresholds[row]
                self.seconds[at] += sign * graph.seconds[row]
        self.places[row], self.count = place, max(self.count, place + 1)
        self._first[place] = min(self._first[place], start)
        self._last[place] = max(self._last[place], end)

    def odds(self, row: int) -> np.ndarray:
        """That a tracklet which is nobody's at present is each cluster's."""
        graph, places, count = self._graph, self.places, self.count
        settings, (start, end) = graph.settings, graph.spans[row]
        total = self._totals[:count].clip(1e-9)
        lengths = (np.sqrt(self._squares[:count]) / total).clip(1e-3) ** settings.renormalise
        threshold = (self._bars[:count] / total + graph.thresholds[row]) / 2
        odds = graph.odds(
            self._sums[:count] @ graph.vectors[row] / total / lengths - threshold,
            self._weights[row] * settings.reliability(self.seconds[:count].clip(0)),
            np.bincount(places, graph.motion[row], count),
        )
        empty = np.bincount(places, minlength=count) == 0
        late = np.maximum(start - self._last[:count], self._first[:count] - end) > graph.window
        odds[empty | late | (np.bincount(places, graph.overlaps[row], count) > 0)] = odds[0] = NEVER
        return odds


def reassign(graph: Graph, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give each of `rows` to its best cluster, a new one or nobody, the longest seen first."""
    settings, clusters = graph.settings, _Clusters(graph, labels, len(rows))
    is_person = graph.are_people(np.arange(len(labels))) | graph.needs_no_proof
    least = graph.prior + np.where(graph.open, settings.guess_odds, settings.join_odds)
    for row in _longest_first(graph, rows):
        own = clusters.places[row]
        clusters.move(row, 0)
        odds = clusters.odds(row)
        best = int(odds.argmax())
        margin = odds[best] - np.partition(odds, -2)[-2] if len(odds) > 1 else 0
        guess = odds[best] > least[row] and margin >= settings.join_margin
        was_alone = own not in clusters.places
        if odds[best] > 0 or (guess and graph.lively[row] and not is_person[row]):
            clusters.move(row, best)
        elif was_alone or odds[own] > settings.leave_odds + graph.prior * (not is_person[row]):
            clusters.move(row, own)
        elif is_person[row]:
            clusters.move(row, clusters.count)
    return clusters.labels


def dissolve(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Share out each person who has left, if people seen for longer account for their tracklets.

    Pieces of someone are most like each other, so none leaves by itself, and one wrong piece keeps
    them from merging whole. A stay that is brief for its site is as much less likely to be anyone's
    whole visit, which makes up for some or all of the prior against a return.
    """
    clusters, settings = _Clusters(graph, labels), graph.settings
    in_view, settled = (
        np.bincount(clusters.places, one, clusters.count)
        for one in (graph.in_view, graph.frozen | graph.open)
    )
    if not len(stays := in_view[1:][in_view[1:] > 0]):
        return labels
    brevity = settings.brief_share * np.median(stays) / in_view.clip(1e-3)
    doubts = np.minimum(np.log(brevity.clip(1)), max(0, -graph.prior))

    def share_out(rows: list[int], bonuses: np.ndarray) -> bool:
        """False as soon as what nobody takes is enough to be a person."""
        left = []
        for row in rows:
            if (odds := clusters.odds(row) + bonuses).max() > 0:
                clusters.move(row, int(odds.argmax()))
                continue
            left.append(graph.seconds[row])
            if graph.needs_no_proof[row] or graph.is_enough(sum(left), max(left)):
                return False
        return True

    for place in np.argsort(clusters.seconds, kind="stable").tolist():
        if place and not settled[place]:
            rows = _longest_first(graph, np.flatnonzero(clusters.places == place))
            bonuses = np.where(clusters.seconds > clusters.seconds[place], doubts[place], NEVER)
            for row in rows:
                clusters.move(row, 0)
            if not share_out(rows, bonuses):
                for row in rows:
                    clusters.move(row, place)
    return clusters.labels


def _longest_first(graph: Graph, rows: np.ndarray) -> list[int]:
    return rows[np.argsort(-graph.seconds[rows], kind="stable")].tolist()


def _agglomerate(graph: Graph, labels: np.ndarray, tolerated: float) -> np.ndarray:
    """Merge the likeliest two clusters, for as long as they are likelier one person than two."""
    settings, weights = graph.settings, graph.settings.reliability(graph.seconds)
    _, labels = np.unique(labels, return_inverse=True)
    count = int(labels.max()) + 1
    summing, sums = members(labels, count), members(labels, count, weights) @ graph.vectors
    products = sums @ sums.T
    motion, overlaps = (summing @ (summing @ one).T for one in (graph.motion, graph.overlaps))
    summed = weights, graph.seconds, weights * graph.thresholds
    totals, seconds, bars = (np.bincount(labels, one).astype("f") for one in summed)
    first, last = _spans(graph, labels, count)
    cameras = np.unique(graph.cameras, return_inverse=True)[1]
    visits, in_view = np.zeros((2, count, cameras.max() + 1), "f")
    np.add.at(visits, (labels, cameras), graph.arrivals)
    np.add.at(in_view, (labels, cameras), graph.in_view)

    def meetings(i: np.ndarray | int) -> np.ndarray:
        """How often one would have walked in on the other, were they two and came at random."""
        shared = np.minimum(last, last[i, None]) - np.maximum(first, first[i, None]) + 1
        spans = (last - first).clip(0) + 1
        rates = (visits[i] @ in_view.T + in_view[i] @ visits.T) / spans / spans[i, None]
        return rates * shared.clip(0)

    def odds_of(i: np.ndarray | int) -> np.ndarray:
        scales = totals * (np.sqrt(products.diagonal()) / totals).clip(1e-3) ** settings.renormalise
        reliable = graph.settings.reliability(seconds)
        halves = bars / totals / 2
        excess = products[i] / scales / scales[i, None] - halves - halves[i, None]
        odds = graph.odds(excess, reliable * reliable[i, None], motion[i])
        unmet = np.minimum(settings.never_together * meetings(i), settings.most_unmet)
        odds += unmet * (overlaps[i] <= SLIP)
        apart = overlaps[i] > tolerated * np.minimum(seconds, seconds[i, None])
        apart |= np.maximum(first - last[i, None], first[i, None] - last) > graph.window
        return np.where(apart, NEVER, odds - settings.overlap_cost * overlaps[i])

    np.fill_diagonal(overlaps, CERTAIN)
    blocks = np.array_split(np.arange(count), 1 + count // 128)
    odds = np.concatenate([odds_of(block) for block in blocks], dtype=np.float32)
    partners, best, into = odds.argmax(axis=1), odds.max(axis=1), np.arange(count)
    while best[i := int(best.argmax())] > 0:
        j = partners[i]
        for matrix in (products, motion, overlaps):
            matrix[i] += matrix[j]
            matrix[:, i] += matrix[:, j]
        for column in (totals, seconds, bars, visits, in_view):
            column[i] += column[j]
        first[i], last[i], first[j] = min(first[i], first[j]), max(last[i], last[j]), np.inf
        into[into == j], odds[j], overlaps[:, j] = i, NEVER, CERTAIN
        odds[i] = odds[:, i] = odds_of(i)
        odds[:, j], partners[j], best[j] = NEVER, j, NEVER
        stale = np.flatnonzero(((partners == i) | (partners == j)) & (best > 0) | (odds[i] > best))
        partners[stale], best[stale] = odds[stale].argmax(axis=1), odds[stale].max(axis=1)
    return np.unique(into[labels], return_inverse=True)[1]


def _evict(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Of two tracklets that conflict within a cluster, the one that belongs less leaves it."""
    conflicts, labels = (graph.overlaps > 0) & (labels[:, None] == labels), labels.copy()
    weights, count = graph.settings.reliability(graph.seconds), labels.max() + 1
    rows = np.flatnonzero(conflicts.any(axis=1))
    rest = (members(labels, count, weights) @ graph.vectors)[labels[rows]]
    support = np.einsum("ij,ij->i", rest, graph.vectors[rows]) - weights[rows]
    support /= np.bincount(labels, weights)[labels[rows]] - weights[rows] + 1e-9
    claims = np.where(graph.frozen[rows], np.inf, graph.seconds[rows] * support.clip(0.01) ** 2)
    for row in rows[np.argsort(-claims, kind="stable")]:
        if labels[row] < count:
            evicted = np.flatnonzero(conflicts[row])
            labels[evicted] = count + evicted
    return labels


def members(labels: np.ndarray, count: int, weights: np.ndarray | None = None) -> Any:
    """(clusters, tracklets), which sums the rows of what it multiplies by cluster."""
    from scipy import sparse

    values = np.ones(len(labels), "f") if weights is None else weights.astype("f")
    return sparse.csc_array((values, labels, np.arange(len(labels) + 1)), (count, len(labels)))


def _spans(graph: Graph, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(first, labels, graph.spans[:, 0])
    np.maximum.at(last, labels, graph.spans[:, 1])
    return first, last

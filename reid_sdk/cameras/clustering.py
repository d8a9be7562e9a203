"""Grouping tracklets into people, by the log odds that two groups are one person.

odds = slope · reliability · (similarity - threshold)      appearance, by average linkage
     + log(exp(prior) + exp(motion) - 1)                   a return, or else a continuation
     + never_together · meetings                            that two people would have had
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

    def are_people(self, labels: np.ndarray) -> np.ndarray:
        """For each cluster, whether it shows enough to be a person of its own."""
        settings, lively = self.settings, self.seconds * self.lively
        good, longest = np.bincount(labels, lively), np.zeros(labels.max() + 1)
        np.maximum.at(longest, labels, lively)
        enough = (good >= self.least_seconds) & (longest >= settings.least_run)
        enough &= good >= np.minimum(MOVING * np.bincount(labels, self.seconds), ENOUGH)
        return enough | (np.bincount(labels, self.frozen) > 0)


def cluster(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Decide every tracklet afresh, but for the frozen, which `labels` keeps together."""
    alone = labels.max() + 1 + np.arange(len(labels))
    labels = _agglomerate(graph, np.where(graph.frozen, labels, alone), TOLERATED)
    if ((evicted := _evict(graph, labels)) != labels).any():
        labels = _agglomerate(graph, evicted, 0)
    people = graph.are_people(labels)[labels]
    fixtures = ~people & (np.bincount(labels, graph.seconds * ~graph.lively)[labels] > ENOUGH)
    rows = np.flatnonzero(~graph.frozen & ~fixtures)
    return reassign(graph, np.where(people, labels, NOBODY), rows)


def reassign(graph: Graph, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give each of `rows` to its best cluster, a new one or nobody, the longest seen first."""
    settings, weights = graph.settings, graph.settings.reliability(graph.seconds)
    known, places = np.unique(np.append(labels, NOBODY), return_inverse=True)
    places, count = places[:-1], len(known)  # place 0 is nobody
    room = count + len(rows)
    sums = members(places, room, weights) @ graph.vectors
    first, last = _spans(graph, places, room)
    totals, seconds = (np.bincount(places, one, room) for one in (weights, graph.seconds))
    bars = np.bincount(places, weights * graph.thresholds, room)
    squares = np.einsum("ij,ij->i", sums, sums)
    is_person = graph.are_people(np.arange(len(labels))) | graph.needs_no_proof
    least = graph.prior + np.where(graph.open, settings.guess_odds, settings.join_odds)

    def shift(row: int, place: int, sign: int) -> None:
        sums[place] += sign * weights[row] * graph.vectors[row]
        squares[place] = sums[place] @ sums[place]
        totals[place] += sign * weights[row]
        bars[place] += sign * weights[row] * graph.thresholds[row]
        seconds[place] += sign * graph.seconds[row]

    for row in rows[np.argsort(-graph.seconds[rows], kind="stable")].tolist():
        shift(row, own := places[row], -1)
        places[row], (start, end) = 0, graph.spans[row]
        total = totals[:count].clip(1e-9)
        lengths = (np.sqrt(squares[:count]) / total).clip(1e-3) ** settings.renormalise
        threshold = (bars[:count] / total + graph.thresholds[row]) / 2
        odds = graph.odds(
            sums[:count] @ graph.vectors[row] / total / lengths - threshold,
            weights[row] * graph.settings.reliability(seconds[:count].clip(0)),
            np.bincount(places, graph.motion[row], count),
        )
        empty = np.bincount(places, minlength=count) == 0
        late = np.maximum(start - last[:count], first[:count] - end) > graph.window
        odds[empty | late | (np.bincount(places, graph.overlaps[row], count) > 0)] = odds[0] = NEVER
        best = int(odds.argmax())
        margin = odds[best] - np.partition(odds, -2)[-2] if count > 1 else 0
        guess = odds[best] > least[row] and margin >= settings.join_margin
        if odds[best] > 0 or (guess and graph.lively[row] and not is_person[row]):
            place = best
        elif empty[own] or odds[own] > settings.leave_odds + graph.prior * (not is_person[row]):
            place = own
        elif is_person[row]:
            place, count = count, count + 1
        else:
            place = 0
        places[row] = place
        first[place], last[place] = min(first[place], start), max(last[place], end)
        shift(row, place, 1)
    return np.append(known, known.max() + 1 + np.arange(len(rows)))[places]


def _agglomerate(graph: Graph, labels: np.ndarray, tolerated: float) -> np.ndarray:
    """Merge the likeliest two clusters, for as long as they are likelier one person than two."""
    settings, weights = graph.settings, graph.settings.reliability(graph.seconds)
    _, labels = np.unique(labels, return_inverse=True)
    count = labels.max() + 1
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
        odds += settings.never_together * meetings(i) * (overlaps[i] <= SLIP)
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

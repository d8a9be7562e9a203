"""Whether a query's best entries are confident: the judge of strangers, applied to a gallery."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reid_sdk.gallery.cohorts import Cohorts
from reid_sdk.gallery.records import Reason
from reid_sdk.gallery.store import Session, State
from reid_sdk.matching.cameras import alike
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import COHORT, MOST_PEOPLE, TOO_POOR, Judge

PERSON, NAME, CAMERA, AGREEMENT = 1, 2, 4, 17  # places in a row of `reads.ENTRY`
GROUPED = 64  # the nearest entries, among which an unnamed one's cohort is found
ONE_PERSON = 3.0  # the standard score from which two of them are not counted as strangers
ONE_ENTRY = 0.1  # the share of the rate at which one entry can name its person, if their mean fails


@dataclass(frozen=True)
class Query:
    vector: np.ndarray
    feature_map: np.ndarray | None
    agreement: float  # the length of the mean, if it pools pictures: scaling it up raises scores

    @property
    def mean(self) -> np.ndarray:
        return self.vector * self.agreement


@dataclass(frozen=True)
class Shortlist:
    rows: list[Any]  # of `reads.ENTRY`
    vectors: np.ndarray
    scores: np.ndarray  # the model's own: cosine, or its matcher's

    def means(self, places: Sequence[int]) -> np.ndarray:
        """These entries as they were before they were scaled to unit length."""
        lengths = np.array([self.rows[at][AGREEMENT] or 1 for at in places], np.float32)
        return self.vectors[list(places)] * lengths[:, None]

    def best_by_person(self) -> list[int]:
        """The place of each named person's best entry, best first."""
        best: dict[int, int] = {}
        for at in np.argsort(-self.scores, kind="stable").tolist():
            if self.rows[at][NAME] is not None:
                best.setdefault(self.rows[at][PERSON], at)
        return list(best.values())


class Verdict(NamedTuple):
    needed: float | None
    reason: Reason | None  # None if it is confident

    @classmethod
    def of(cls, score: float, needed: float) -> Verdict:
        return cls(needed, None if float(score) >= needed else "low score")

    def moved(self, by: float) -> Verdict:
        return self if self.needed is None else self._replace(needed=self.needed + float(by))


@dataclass(frozen=True)
class Verdicts:
    session: Session
    state: State
    cohorts: Cohorts
    judge: Judge
    camera: str | None  # the queries'
    rate: float

    @property
    def people(self) -> int:
        return self.cohorts.named_people(self.session)

    def on_people(self, query: Query, found: Shortlist) -> tuple[int, Verdict]:
        """The place of the nearest named person's best entry, and the verdict on it.

        A person is scored by the mean of their entries. One entry can also name them, at a higher
        bar, since they may be enrolled in several outfits. Feature maps have only that way.
        """
        judge, places = self.judge, found.best_by_person()[: COHORT + 1]
        people = self.people if len(places) > COHORT else len(places)
        templates = self.cohorts.templates(self.session, [found.rows[at][PERSON] for at in places])
        means = np.array([template.mean for template in templates])
        by_entry = self._scores(query, found, places)
        scores = self._cosines(query, means) if judge.cosine else by_entry
        own, theirs = float(judge.shifts(query.vector)), judge.shifts(unit(means))

        def verdict(first: int) -> Verdict:
            at = places[first]
            if poor := self._too_poor(query, found.means([at])[0]):
                return poor
            order = [first, *(one for one in np.argsort(-scores, kind="stable") if one != first)]
            shifts, ordered = np.minimum(own, theirs[order]), means[order] if judge.cosine else None
            needed = partial(
                judge.needed,
                shift=(own + theirs[first]) / 2,
                cohort=judge.runners_up(scores[order], people, shifts, ordered),
                same_camera=self._same_camera(found.rows[at]),
                agreement=judge.agreement(query.mean),
            )
            entry_rate = ONE_ENTRY * self.rate if judge.cosine else self.rate
            bars = [(needed(entry_rate, people * templates[first].entries), by_entry)]
            bars += [(needed(self.rate, people), scores)] if judge.cosine else []
            shown = found.scores[at]
            return Verdict.of(shown, min(judge.restate(bar, by[first], shown) for bar, by in bars))

        best, best_entry = int(scores.argmax()), int(by_entry.argmax())
        on_best = verdict(best)
        if best_entry != best and on_best.reason and not (on_entry := verdict(best_entry)).reason:
            return places[best_entry], on_entry
        return places[best], on_best

    def on_entries(self, query: Query, found: Shortlist, places: list[int]) -> dict[int, Verdict]:
        """For entries with no name. Runners-up may be one person, so they are grouped first."""
        judge, means = self.judge, found.means(range(len(found.rows)))
        scores = self._scores(query, found, range(len(found.rows)))
        nearest = np.argsort(-found.scores, kind="stable")[:GROUPED]  # as in any length of list
        nearest = nearest[np.argsort(-scores[nearest], kind="stable")]
        own, theirs = float(judge.shifts(query.vector)), judge.shifts(found.vectors)
        leaders = self._leaders(found, nearest, judge.project(means[nearest]), theirs[nearest])
        entries = self.state.entries if len(nearest) == GROUPED else len(nearest)
        if len(leaders) > 1:
            entries = min(MOST_PEOPLE, round(entries * len(leaders) / len(nearest)))
        cohort = judge.runners_up(scores[leaders], entries, np.minimum(own, theirs[leaders]))
        agreement = judge.agreement(query.mean)

        def verdict(at: int) -> Verdict:
            needed = judge.needed(
                self.rate,
                entries,
                (own + theirs[at]) / 2,
                cohort,
                same_camera=self._same_camera(found.rows[at]),
                agreement=agreement * judge.agreement(means[at]),
            )
            if judge.space:
                needed = judge.restate(needed, scores[at], found.scores[at])
            return Verdict.of(found.scores[at], needed)

        return {at: self._too_poor(query, means[at]) or verdict(at) for at in places}

    def _scores(self, query: Query, found: Shortlist, places: Sequence[int]) -> np.ndarray:
        """Those that the judge's calibration describes."""
        if self.judge.space:
            return self._cosines(query, found.means(places))
        return found.scores[list(places)]

    def _cosines(self, query: Query, means: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j", self.judge.project(means), self.judge.project(query.mean))

    def _leaders(
        self, found: Shortlist, nearest: np.ndarray, vectors: np.ndarray, shifts: np.ndarray
    ) -> list[int]:
        """The best entry of each group that has one person's ID, or looks like one person."""
        left, leaders = np.ones(len(nearest), bool), []
        people = np.array([found.rows[at][PERSON] or -1 - at for at in nearest])
        cosines = vectors @ vectors.T
        if self.judge.cosine:
            same = self.judge.standard(cosines) >= ONE_PERSON + shifts[:, None]
        else:
            same = alike(cosines)
        same |= people[:, None] == people
        for rank, at in enumerate(nearest.tolist()):
            if left[rank]:
                leaders.append(at)
                left &= ~same[rank]
        return leaders

    def _too_poor(self, query: Query, mean: np.ndarray) -> Verdict | None:
        """It judges their crops, and so each mean as it was before it was scaled to unit length."""
        if self.judge.shifts(query.mean) >= TOO_POOR:
            return Verdict(None, "poor query")
        if self.judge.shifts(mean) >= TOO_POOR:
            return Verdict(None, "poor entry")
        return None

    def _same_camera(self, row: Any) -> bool:
        return self.camera is None or row[CAMERA] in (None, self.camera)

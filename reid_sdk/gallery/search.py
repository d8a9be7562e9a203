"""From queries to matches: shortlist on raw vectors, rescore, and decide."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import GalleryError
from reid_sdk.gallery import checks, reads
from reid_sdk.gallery.camera_biases import CameraBiases
from reid_sdk.gallery.cohorts import Cohorts
from reid_sdk.gallery.exclusion import one_at_a_time
from reid_sdk.gallery.records import Entry, Filter, Kind, Match
from reid_sdk.gallery.store import Index, Session, State
from reid_sdk.gallery.verdicts import (
    CAMERA,
    GROUPED,
    NAME,
    PERSON,
    Query,
    Shortlist,
    Verdict,
    Verdicts,
)
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import COHORT, Judge
from reid_sdk.matching.person_verdicts import (
    FEWEST_PEOPLE,
    Candidates,
    PersonVerdicts,
    best_of,
    judge_people,
)
from reid_sdk.matching.qaconv import qaconv_scores
from reid_sdk.model.manifest import Manifest

MAX_K, MAX_RERANKED = 100_000, 1_000
SPARE = 4  # beyond k, since an index orders near ties, and codes, only roughly
RESCORED = 200  # the shortlist for a matcher, camera normalisation or re-ranking
COHORT_ENTRIES = 32  # the first try at a shortlist that holds enough people
WIDER = (64, RESCORED, 1_000)  # the later tries
APPEARANCES: tuple[Kind, ...] = ("indexed", "tracked")
SITE_PEOPLE, MOST_COUNTED = 48, 100_000  # who show a site's space, and who count as comparisons
MAPS_AT_ONCE = 128
QUERIES_AT_ONCE = 256  # in one transaction, so that a long search lets writers in


def most_matches(*, rerank: bool) -> int:
    return MAX_RERANKED if rerank else MAX_K


def query_batches(
    manifest: Manifest, embeddings: ArrayLike, maps: np.ndarray | None, agreement: ArrayLike
) -> list[list[Query]]:
    vectors = checks.unit_rows(embeddings, manifest.dimension)
    if manifest.matcher and np.shape(maps) != (len(vectors), *manifest.matcher.shape):  # type: ignore[arg-type]
        raise GalleryError("this model ranks with its matcher: search with pictures, or give maps=")
    lengths = checks.one_each(agreement, len(vectors), "agreements")
    queries = [
        Query(vector, None if maps is None else maps[at], min(1.0, max(1e-6, length)))
        for at, (vector, length) in enumerate(zip(vectors, lengths, strict=False))
    ]
    return [queries[at : at + QUERIES_AT_ONCE] for at in range(0, len(queries), QUERIES_AT_ONCE)]


@dataclass(frozen=True)
class Search:
    """One search, inside one transaction. Each query's answer depends on no other query."""

    session: Session
    state: State
    index: Index
    biases: CameraBiases
    cohorts: Cohorts
    judge: Judge | None
    manifest: Manifest
    camera: str | None  # the queries'
    where: Filter | None
    rate: float

    def rank(
        self, queries: list[Query], k: int, *, rerank: bool, exact: bool
    ) -> Iterator[list[Match]]:
        normalising = (
            self.biases.of(self.session, self.state, self.camera) and not self.manifest.matcher
        )
        rescoring = normalising or rerank or self.manifest.matcher
        size = max(RESCORED, 2 * k) if rescoring else max(k, GROUPED) + SPARE
        size = self.state.entries if exact and self.manifest.matcher else size
        for query, found in self._shortlists(queries, size, self.where):
            scores, vector, vectors = found.scores, query.vector, found.vectors
            if normalising and found.rows:
                cameras = [self.camera, *(row[CAMERA] for row in found.rows)]
                both = self.biases.remove(
                    self.session, self.state, cameras, np.vstack([vector, vectors])
                )
                vector, vectors = both[0], both[1:]
                scores = vectors @ vector
            if rerank and found.rows:
                from reid_sdk.matching.jaccard import reranked_scores

                scores = reranked_scores(vector, vectors)
            best = np.argsort(-scores, kind="stable")[:k].tolist()
            verdicts = self._verdicts_on(query, found, best)
            moved = scores - found.scores  # by rescoring, which takes the threshold along
            matches = [
                _match(found.rows[at], scores[at], verdicts[at].moved(moved[at])) for at in best
            ]
            yield one_at_a_time(matches, (reads.record(Entry, row) for row in found.rows))

    def nearest(self, queries: list[Query]) -> Iterator[Match | None]:
        for query, shortlist in self._shortlists(queries, self._cohort_entries, self._named):
            found = self._with_cohort(query, shortlist)
            if not found.best_by_person():
                yield None
                continue
            at, verdict = self._verdicts.on_people(query, found)
            yield _match(found.rows[at], found.scores[at], verdict)

    def judge_people(self, mean: np.ndarray) -> PersonVerdicts:
        """Of the people whose appearances the gallery holds, if they are enough to say.

        A filter leaves fewer strangers to pass by chance, but may hide the appearance that is most
        like the query. So a person has the better of their verdicts with and without it.
        """
        found = self._judge_people(mean, Filter())
        return best_of(found, self._judge_people(mean, self.where)) if self.where else found

    def _judge_people(self, mean: np.ndarray, where: Filter) -> PersonVerdicts:
        if self.judge is None or not self.judge.cosine or not mean.any():
            return {}
        kinds = [kind for kind in APPEARANCES if where.kinds is None or kind in where.kinds]
        where = replace(where, kinds=kinds)
        everyone = reads.latest_people(self.session, where, MOST_COUNTED)
        if len(everyone) < FEWEST_PEOPLE:
            return {}
        [(_, found)] = self._shortlists([Query(unit(mean), None, 1)], RESCORED, where)
        owners = (found.rows[at][PERSON] for at in np.argsort(-found.scores, kind="stable"))
        near = [*dict.fromkeys(filter(None, owners))][: 2 * COHORT]
        people = [*dict.fromkeys(near + everyone[:SITE_PEOPLE])][:SITE_PEOPLE]
        cohorts = Cohorts()
        cohorts.follow(self.session, self.state, where)
        templates = zip(people, cohorts.templates(self.session, people), strict=True)
        means = Candidates({person: one.mean[None] for person, one in templates}, len(everyone))
        return judge_people(self.judge, mean, means, self._views(found, near, where), self.rate)

    def _views(self, found: Shortlist, people: list[int], where: Filter) -> Candidates:
        """Those of the shortlist. Every other entry of a person is taken to have as many."""
        owners = {row[0]: row[PERSON] for row in found.rows if row[PERSON] in people}
        own, count = defaultdict(list), 0
        for entry, views in reads.views(self.session, owners, self.manifest.dimension).items():
            own[owners[entry]].append(views)
            count += len(views)
        linked = np.mean([row[PERSON] is not None for row in found.rows] or 0)
        entries = linked * reads.count_entries(self.session, where, MOST_COUNTED)
        means = {person: np.vstack(views, dtype=np.float32) for person, views in own.items()}
        return Candidates(means, math.ceil(count * entries / max(1, len(owners))))

    @property
    def _named(self) -> Filter:
        return replace(self.where or Filter(), named=True)

    @cached_property
    def _verdicts(self) -> Verdicts:
        assert self.judge
        self.cohorts.follow(self.session, self.state, self.where)
        judge = self.judge.on_site
        return Verdicts(self.session, self.state, self.cohorts, judge, self.camera, self.rate)

    @property
    def _cohort_entries(self) -> int:
        return RESCORED if self.manifest.matcher else COHORT_ENTRIES

    def _verdicts_on(self, query: Query, found: Shortlist, best: list[int]) -> dict[int, Verdict]:
        """A named entry is confident only if `identify` would give that name."""
        if self.judge is None:
            return dict.fromkeys(best, Verdict(None, "not calibrated"))
        unnamed = [at for at in best if found.rows[at][NAME] is None]
        verdicts = self._verdicts.on_entries(query, found, unnamed) if unnamed else {}
        if named := [at for at in best if at not in verdicts]:
            wider = self._with_cohort(query, found)
            first, verdict = self._verdicts.on_people(query, wider)
            for at in named:
                if found.rows[at][PERSON] != wider.rows[first][PERSON]:
                    verdicts[at] = Verdict(None, "someone else is nearer")
                elif verdict.needed is None:
                    verdicts[at] = verdict
                else:
                    verdicts[at] = Verdict.of(found.scores[at], verdict.needed)
        return verdicts

    def _with_cohort(self, query: Query, found: Shortlist) -> Shortlist:
        """Add the next nearest people to a shortlist that a few people's entries have filled."""
        people = {row[PERSON] for row in found.rows if row[NAME] is not None}
        if len(people) > COHORT or len(people) == self._verdicts.people or not found.rows:
            return found
        wanted = min(COHORT + 1, self._verdicts.people) - len(people)
        others: dict[int, list[int]] = {}  # their entries, nearest first
        # A filter costs time, and changes nothing where everyone near has a name.
        where = self.where if all(row[NAME] is not None for row in found.rows) else self._named
        least = len(found.rows) * (len(people) + wanted) / len(people) if people else 0
        for size in (size for size in WIDER if size >= min(least, WIDER[-1])):
            [ids] = self._nearest_entries([query], size, where)
            others, where = reads.by_named_person(self.session, ids.tolist(), people), self._named
            if len(others) >= wanted:
                break
        added = [entry for own in [*others.values()][: wanted + 1] for entry in own[:SPARE]]
        if len(others) < wanted:
            added += reads.cohort_sample(self.session, self._named, {*people, *others})
        return self._score(query, sorted([*(row[0] for row in found.rows), *added]))

    def _nearest_entries(
        self, queries: list[Query], size: int, where: Filter | None
    ) -> list[np.ndarray]:
        if not (size := min(size, self.state.entries)):
            return [np.empty(0, int)] * len(queries)
        vectors = np.array([query.vector for query in queries])
        return self.index.nearest(self.session, self.state, vectors, size, where)

    def _shortlists(
        self, queries: list[Query], size: int, where: Filter | None
    ) -> Iterator[tuple[Query, Shortlist]]:
        for query, found in zip(queries, self._nearest_entries(queries, size, where), strict=True):
            ids = sorted(found.tolist()) if query.vector.any() else []  # a zero row matches nobody
            yield query, self._score(query, ids)

    def _score(self, query: Query, ids: list[int]) -> Shortlist:
        if not ids:
            return Shortlist([], np.empty((0, len(query.vector)), np.float32), np.empty(0))
        rows, vectors = reads.entry_rows(self.session, ids), reads.vectors(self.session, ids)
        if matcher := self.manifest.matcher:
            assert query.feature_map is not None
            parts = (ids[at : at + MAPS_AT_ONCE] for at in range(0, len(ids), MAPS_AT_ONCE))
            maps = (reads.arrays(self.session, "maps", part, "<f2") for part in parts)
            one = query.feature_map[None]
            scores = np.hstack(
                [qaconv_scores(matcher, one, m.reshape(-1, *matcher.shape))[0] for m in maps]
            )
        else:
            scores = np.einsum("ij,j->i", vectors, query.vector)  # the same bits in any position
        return Shortlist([rows[entry] for entry in ids], vectors, scores)


def _match(row: Any, score: float, verdict: Verdict) -> Match:
    return reads.record(Match, row, float(score), verdict.reason is None, **verdict._asdict())

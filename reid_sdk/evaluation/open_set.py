"""How often strangers are named and enrolled people found, by enrolling random groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reid_sdk.evaluation.models import ExtractedFeatures
from reid_sdk.gallery import Filter, Gallery, Match, NewEntry
from reid_sdk.matching.open_set import DEFAULT_RATE, Judge, judge_of
from reid_sdk.model import ModelFile

DRAWS, STRANGERS, KNOWN = 40, 20, 8  # the last two are pictures in each draw


class ScoreMargins(NamedTuple):
    """How far past the bar each query's answer was, in standard scores. A wrong name is -inf."""

    strangers: np.ndarray
    known: np.ndarray

    def rates(self, margin: float = 0) -> tuple[float, float]:
        """Percent of strangers named and of known people found, were the bar `margin` higher."""
        named, found = (100 * np.count_nonzero(x >= margin) / max(1, len(x)) for x in self)
        return named, found


@dataclass(frozen=True)
class Trial:
    features: ExtractedFeatures
    people: np.ndarray  # (pictures,) numbered from 0
    held: np.ndarray  # (pictures,) true for those to enrol
    asked: np.ndarray  # and for those to identify
    apart: np.ndarray  # (people, people) true for those who are known to differ
    same_camera: bool  # whether the judge is to allow for it

    def run(
        self, model: ModelFile, sizes: Sequence[int], rate: float = DEFAULT_RATE
    ) -> dict[int, ScoreMargins]:
        """By the number of people enrolled. A number that the people cannot fill is left out."""
        vectors, maps = self.features.vectors, self.features.maps
        entries = [
            NewEntry(
                vectors[at],
                str(self.people[at]),
                camera="held",
                feature_map=None if maps is None else maps[at],
            )
            for at in np.flatnonzero(self.held)
        ]
        with Gallery(None, model) as gallery:
            gallery.write(entries)
            found = {size: self._enrolling(gallery, size, rate) for size in sizes}
        return {size: scored for size, scored in found.items() if len(scored.strangers)}

    def pooling(self, crops: int) -> Trial:
        """Each query becomes a mean, with up to so many `crops` of its person in all."""
        rng, single = np.random.default_rng(0), self.features.vectors
        means = single.copy()
        for at in np.flatnonzero(self.asked & ~self.held):
            own = np.flatnonzero(self.asked & (self.people == self.people[at]))
            means[at] = single[[at, *rng.permutation(own[own != at])[: crops - 1]]].mean(axis=0)
        return replace(self, features=ExtractedFeatures(means, None))

    def _enrolling(self, gallery: Gallery, size: int, rate: float) -> ScoreMargins:
        judge, rng = judge_of(gallery.model.manifest), np.random.default_rng(size)
        assert judge
        ids = {int(person.name or 0): person.person for person in gallery.people()}
        others = self.apart & np.isin(np.arange(len(self.apart)), list(ids))
        hosts = np.intersect1d(np.flatnonzero(others.sum(axis=1) >= size), self.people[self.asked])
        strangers, known, maps = [], [], self.features.maps
        for host in np.resize(rng.permutation(hosts), DRAWS if len(hosts) else 0):
            chosen = rng.choice(np.flatnonzero(others[host]), size, replace=False)
            sides = (
                np.asarray(self.apart[:, chosen].all(axis=1))[self.people],
                np.isin(self.people, chosen),
            )
            foreign, own = (rng.permutation(np.flatnonzero(self.asked & side)) for side in sides)
            rows = np.hstack([foreign[:STRANGERS], own[:KNOWN]])
            matches = gallery.nearest(
                self.features.vectors[rows],
                camera="held" if self.same_camera else "asked",
                where=Filter(people=[ids[person] for person in chosen]),
                rate=rate,
                maps=None if maps is None else maps[rows],
                agreement=np.linalg.norm(self.features.vectors[rows], axis=1),
            )
            for person, match in zip(self.people[rows], matches, strict=True):
                if person not in chosen:
                    strangers.append(_margin(judge.on_site, match))
                else:
                    right = match and match.person == ids[person]
                    known.append(_margin(judge.on_site, match if right else None))
        return ScoreMargins(np.array(strangers), np.array(known))


def _margin(judge: Judge, match: Match | None) -> float:
    if match is None or match.needed is None:
        return -np.inf
    return float(judge.standard(match.score) - judge.standard(match.needed))

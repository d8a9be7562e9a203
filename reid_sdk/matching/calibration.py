"""Fitting how strangers score, by enrolling random people from labelled pictures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from reid_sdk.datasets import Sample, single_camera
from reid_sdk.errors import DatasetError
from reid_sdk.matching.nearest import Similarity, blocks
from reid_sdk.matching.open_set import AIM, DEFAULT_RATE, RIVALS, TAIL_LEVELS, rival_level
from reid_sdk.model.manifest import Calibration

SIZES = (1, 2, 3, 5, 9, 16, 32, 64, 128, 256, 512)
NEW_CAMERAS = 1.0  # the drift allowed for when the pictures are not from the cameras in use
DOUBT = 1.5
HIGHEST_RATE = 0.5
TRIALS = 20_000  # for each size
MOST_PEOPLE, MOST_PICTURES = 1_024, 8_192


@dataclass(frozen=True)
class DomainScores:
    """Pictures of people who could be taken for each other: one place, or one dataset."""

    by_person: np.ndarray  # (pictures, people) best scores; -inf where there is none to match
    by_picture: np.ndarray  # the same, had each person enrolled one picture
    own: np.ndarray  # (pictures,) the column of each picture's person
    strangers: np.ndarray  # scores of pairs of pictures of different people

    @classmethod
    def score(cls, similarity: Similarity, samples: Sequence[Sample]) -> DomainScores:
        """`similarity` compares `samples` with themselves."""
        own = np.unique([str(s.person) for s in samples], return_inverse=True)[1]
        views = np.arange(len(samples)).astype(str)  # what a true match may not share
        if not single_camera(samples):
            views = np.array([s.camera or f"\n{at}" for at, s in enumerate(samples)])
        order = np.argsort(own, kind="stable")
        starts = np.searchsorted(own[order], np.arange(own.max() + 1))
        one = order[np.random.default_rng(0).integers(starts, [*starts[1:], len(own)])]
        best, single, strangers = [], [], []
        for rows in blocks(len(samples), len(samples)):
            scores, same = similarity(rows), own[rows, None] == own
            strangers.append(scores[~same][:: 1 + len(samples) ** 2 // 2_000_000])
            scores = np.where(same & (views[rows, None] == views), -np.inf, scores)
            single.append(scores[:, one])
            best.append(np.maximum.reduceat(scores[:, order], starts, axis=1))
        return cls(np.concatenate(best), np.concatenate(single), own, np.concatenate(strangers))

    @property
    def people(self) -> int:
        return self.by_person.shape[1]

    def stranger_leads(self, size: int, trials: int) -> np.ndarray:
        """(2, trials): a stranger's lead among `size` people, by all pictures and by one."""
        tables = (self.by_person, self.by_picture)
        return np.array(
            [np.hstack([_lead(o) for _, o in self._draws(t, size, trials)]) for t in tables]
        )

    def true_leads(self, size: int) -> np.ndarray:
        """The same for people who are enrolled, and -inf where someone else came first."""
        leads = []
        for true, others in self._draws(self.by_person, size - 1, TRIALS):
            scores = np.column_stack([true, others])[np.isfinite(true)]
            leads.append(np.where(scores.argmax(axis=1) == 0, _lead(scores), -np.inf))
        return np.concatenate(leads)

    def _draws(
        self, scores: np.ndarray, size: int, trials: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each picture's score for its own person, and for `size` random others."""
        rng, rows = np.random.default_rng(size), np.arange(len(self.own))
        for _ in range(1 + trials // len(rows)):
            keys = rng.random(self.by_person.shape, np.float32)
            keys[rows, self.own] = 2
            chosen = np.argpartition(keys, size, axis=1)[:, :size]
            yield scores[rows, self.own], scores[rows[:, None], chosen]


def thin(samples: Sequence[Sample]) -> list[Sample]:
    """An even sample of the labelled pictures, few enough to score against each other."""
    labelled = [sample for sample in samples if sample.person is not None]
    if not labelled:
        raise DatasetError("calibration needs pictures of labelled people")
    people = set(list(dict.fromkeys(sample.person for sample in labelled))[:MOST_PEOPLE])
    labelled = [sample for sample in labelled if sample.person in people]
    return labelled[:: math.ceil(len(labelled) / MOST_PICTURES)]


def people_needed(rate: float) -> int:
    """Showing a rate takes about 3 / rate pairs of different people (the rule of three)."""
    return max(RIVALS + 2, math.ceil(0.5 + math.sqrt(0.25 + 6 / rate)))


def fit_calibration(
    sites: Sequence[DomainScores], *, drift: float, rate: float = DEFAULT_RATE
) -> Calibration:
    """Raises if the sites have too few people to show `rate`."""
    if not 0 < rate <= HIGHEST_RATE:
        raise DatasetError(f"the rate must be above 0 and at most {HIGHEST_RATE}, not {rate}")
    aim = min(rate, DEFAULT_RATE) * (AIM if drift else 1)
    pairs = sum(math.comb(site.people, 2) for site in sites)
    most = max((site.people for site in sites), default=0)
    if pairs * aim < 3 or most < RIVALS + 2:
        raise DatasetError(
            f"{pairs} pairs of different people cannot show a rate of {min(rate, DEFAULT_RATE):g}: "
            f"that takes {math.ceil(3 / aim):,} pairs, so pictures of {people_needed(aim)} people"
        )
    rates = np.geomspace(max(3 / pairs, 2 / TRIALS), HIGHEST_RATE, 12)
    sizes = [size for size in SIZES if size <= max(RIVALS + 1, 0.9 * most)]
    scores = np.quantile(np.concatenate([site.strangers for site in sites]), TAIL_LEVELS)
    spread, centre = np.polyfit([NormalDist().inv_cdf(level) for level in TAIL_LEVELS], scores, 1)
    leads, single_leads = [], []
    for size in sizes:
        large = [site for site in sites if site.people > size]
        total = sum(site.people for site in large)
        pooled = np.hstack([s.stranger_leads(size, TRIALS * s.people // total) for s in large])
        # A quantile from few people may be far too low, so each is raised by its likely error.
        found = np.quantile(pooled, 1 - rates, axis=1) + DOUBT * spread / math.sqrt(total - RIVALS)
        leads.append(found[:, 0].round(4).tolist())
        single_leads.append(found.max(axis=1).round(4).tolist())
    return Calibration(
        sizes=tuple(sizes),
        rates=tuple(rates.tolist()),
        leads=tuple(map(tuple, leads)),
        single_leads=tuple(map(tuple, single_leads)),
        centre=round(centre, 4),
        spread=round(spread, 4),
        drift=drift,
    )


def _lead(scores: np.ndarray) -> np.ndarray:
    ranked = -np.sort(-scores, axis=1)
    return ranked[:, 0] - rival_level(ranked)

"""Deciding whether a best match is the person, or only the nearest stranger.

A calibration turns scores into standard scores, on which strangers follow a normal curve. A poor
picture or a new camera moves that curve up and widens it. The move is read from the cohort, as in
adaptive score normalisation, and where there is no cohort, from the quality of the two pictures.
The bar is what the best of that many strangers reaches at the rate asked for.
"""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import ReidError
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.site_space import SiteSpace
from reid_sdk.model.manifest import KNOTS, Calibration, Manifest

DEFAULT_RATE, HIGHEST_RATE = 0.05, 0.5
COHORT = 8  # the runners-up that a named person is measured from
MOST_PEOPLE = 512  # past this many, a stranger's margin over the cohort hardly changes
TOO_POOR = 3.0  # the shift from which a picture supports no decision
CHANCE_BLANK = 1.5  # how much of a shift a good picture may show by its nearest blank
UNMEASURED = 0.5  # every picture's shift, by a calibration that has no quality measure
FAR = 100.0  # a standard score that nothing reaches


class Transfer(NamedTuple):
    """How strangers differ from those that a calibration saw, in standard scores.

    `python -m benchmarks.strangers --select` tunes them on WARD, VIPeR and Terrace.
    """

    level: float = 1.05  # other cameras may move the curve by this much,
    deviation: float = 0.45  # give or take this much,
    poorer: float = 0.22  # and this much more for each unit of the pictures' own shift
    moved: float = 0.13  # it widens by this share for each unit that it moves,
    same_camera: float = 0.15  # by this if both may be from one camera,
    pooled: float = 0.4  # and by this times the share of their length that pooling averaged away
    distinct: float = 0.65  # the share of a person's distinctness by which it lowers the cohort
    prior: float = 0.85  # how many of the cohort the pictures' quality counts for
    chance: float = 2.0  # how far above its expected level a cohort may lie by chance
    spread: float = 0.4  # in place of `moved`, it widens by this share of the cohort's spread
    usual: float = 0.68  # beyond this


TRANSFER = Transfer()


class Cohort(NamedTuple):
    """What other people in the gallery say of a query's strangers."""

    level: float = 0.0  # the centre of their curve
    size: int = 0
    spread: float = 0.0  # of their standard scores against each other
    weight: float = 0.0  # how far that can be relied on, from 0 to 1


NO_COHORT = Cohort()


@dataclass(frozen=True)
class Judge:
    calibration: Calibration
    cosine: bool  # cosines are stretched by Fisher's z, so that no bar passes 1
    space: SiteSpace | None = None  # in which its scores are taken, if not the model's own

    @cached_property
    def on_site(self) -> Judge:
        """The one that decides: the site's, if it was calibrated on one."""
        if (site := self.calibration.site) is None:
            return self
        mean = np.array(site.mean, np.float32)
        axes = np.array(site.axes, np.float32).reshape(-1, len(mean))
        return Judge(site.calibration, self.cosine, SiteSpace(mean, axes))

    def project(self, means: np.ndarray) -> np.ndarray:
        """The unit vectors whose cosines it judges."""
        return self.space.project(means) if self.space else unit(means)

    def agreement(self, mean: np.ndarray) -> float:
        return self.space.agreement(mean) if self.space else float(np.linalg.norm(mean))

    def standard(self, scores: ArrayLike) -> np.ndarray:
        return np.interp(self.to_fisher(scores), *self._curve)

    def score_at(self, standard: float) -> float:
        return self.from_fisher(np.interp(standard, *self._curve[::-1]))

    def restate(self, needed: float, judged: float, shown: float) -> float:
        """The bar for a score that is `shown`, as far from it as `needed` is from `judged`."""
        return self.score_at(float(self.standard([needed, judged, shown]) @ (1, -1, 1)))

    def shifts(self, vectors: np.ndarray) -> np.ndarray:
        """For unit vectors, how much higher strangers score among pictures of their quality."""
        if (quality := self.calibration.quality) is None:
            return np.full(vectors.shape[:-1], UNMEASURED)
        weights, blanks = self._quality
        shifts = np.einsum("...j,j", vectors, weights) + quality.bias
        if not len(blanks):
            return shifts
        # Two pictures at a cosine of c to one blank share c², whoever they show.
        judged = self.space.project(vectors) if self.space else vectors
        shared = np.einsum("...j,kj", judged, blanks).max(axis=-1).clip(0) ** 2
        return np.maximum(shifts, self.standard(shared) - CHANCE_BLANK)

    def runners_up(
        self, scores: np.ndarray, people: int, shifts: np.ndarray, means: np.ndarray | None = None
    ) -> Cohort:
        """From the leading `scores` among so many `people`, best first, and their pairs' `shifts`.

        Runners-up whose pictures are clearly better than the best's understate its strangers. So
        do those of a best who is unlike them. Their `means` show that, and how widely strangers
        spread here, as far as they are everyone and were not picked for being alike.
        """
        if not (size := min(COHORT, len(scores) - 1)):
            return NO_COHORT
        rest = slice(1, size + 1)
        level = np.mean(self.standard(scores[rest]) - expected_ranks(size + 1, people)[rest])
        share, spread, weight = (size + 1) / people, 0.0, 0.0
        if means is not None:
            distinctness, spread = self._among(means[: size + 1])
            level += TRANSFER.distinct * share**2 * distinctness
            weight = share * math.comb(size + 1, 2) / math.comb(COHORT + 1, 2)
        error = self.calibration.quality.error if self.calibration.quality else 0
        level += max(0, shifts[0] - shifts[rest].mean() - error)
        return Cohort(float(level), size, spread, weight)

    def needed(
        self,
        rate: float,
        comparisons: int,
        shift: float,
        cohort: Cohort = NO_COHORT,
        *,
        same_camera: bool = True,
        agreement: float = 1.0,
    ) -> float:
        """The score that the best of `comparisons` strangers reaches at most `rate` of the time."""
        # To a site's calibration, pictures much poorer than its own are as another camera's.
        transfer, drift = TRANSFER, max(self.calibration.drift, min(1.0, shift))
        trust = cohort.size / (cohort.size + transfer.prior)
        expected = shift + drift * transfer.level
        if cohort.size:
            expected = max(expected, cohort.level - transfer.chance)
        level = trust * cohort.level + (1 - trust) * expected
        deviation = drift * transfer.deviation + transfer.poorer * max(0, shift)
        uncertainty = _above(rate) * deviation * math.sqrt(1 - trust)
        usual, rare = best_above(0.5, comparisons), best_above(rate, comparisons)
        width = 1 + cohort.weight * transfer.spread * (cohort.spread - transfer.usual)
        width += (1 - cohort.weight) * transfer.moved * max(0, (shift + level) / 2)
        width += transfer.pooled * (1 - agreement)
        width += drift * transfer.same_camera * same_camera
        bar = level + width * (usual + math.hypot(rare - usual, uncertainty))
        return self.score_at(bar + self._margin(comparisons, same_camera))

    def _among(self, means: np.ndarray) -> tuple[float, float]:
        """How much lower the first scores against the rest than all pairs do, and their spread."""
        vectors, others = self.project(means), ~np.eye(len(means), dtype=bool)
        scores = self.standard(vectors @ vectors.T)
        return float(scores[others].mean() - scores[0, 1:].mean()), float(scores[others].std())

    def _margin(self, comparisons: int, same_camera: bool) -> float:
        sizes, *margins = zip(*self.calibration.margins or [(1, 0.0, 0.0)], strict=True)
        return float(np.interp(math.log(comparisons), np.log(sizes), margins[same_camera]))

    def to_fisher(self, scores: ArrayLike) -> np.ndarray:
        scores = np.asarray(scores, float)
        return np.arctanh(scores.clip(-0.9999, 0.9999)) if self.cosine else scores

    def from_fisher(self, z: float) -> float:
        return math.tanh(z) if self.cosine else float(z)

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's z of scores, and their standard scores, carried on in a line at both ends."""
        low, middle, high = self.to_fisher(self.calibration.scores)
        below = max(middle - low, 1e-4) / (KNOTS[1] - KNOTS[0])
        above = max(high - middle, 1e-4) / (KNOTS[2] - KNOTS[1])
        return middle + FAR * np.array([-below, 0, above]), KNOTS[1] + FAR * np.arange(-1, 2)

    @cached_property
    def _quality(self) -> tuple[np.ndarray, np.ndarray]:
        quality = self.calibration.quality
        assert quality
        return np.array(quality.weights, np.float32), np.array(quality.blanks, np.float32)


def judge_of(manifest: Manifest) -> Judge | None:
    return _judge(manifest.calibration, not manifest.matcher) if manifest.calibration else None


@lru_cache(maxsize=8)
def _judge(calibration: Calibration, cosine: bool) -> Judge:
    return Judge(calibration, cosine)


def expected_ranks(first: int, count: int) -> np.ndarray:
    """Where the `first` highest of `count` draws from a normal curve lie, by Blom's formula."""
    return np.array([_above((rank + 0.625) / (count + 0.25)) for rank in range(first)])


def check_rate(calibration: Calibration, rate: float) -> None:
    lowest = calibration.lowest_rate
    if not isinstance(rate, numbers.Real) or not lowest * (1 - 1e-9) <= rate <= HIGHEST_RATE:
        raise ReidError(
            f"this model's calibration covers rates from {lowest:.2g} to {HIGHEST_RATE:g}, not "
            f"{rate}: run reid calibrate on more people for a lower one"
        )


def _above(share: float) -> float:
    """The standard score that this share of a normal curve lies above."""
    return -NormalDist().inv_cdf(share)


def best_above(share: float, count: int) -> float:
    """The standard score that the highest of `count` draws lies above, this share of the time."""
    return _above(-math.expm1(math.log1p(-share) / count))

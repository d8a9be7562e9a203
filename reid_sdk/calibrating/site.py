"""Fitting a calibration to a site's people, and measuring what it changes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reid_sdk.datasets import Sample
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import ExtractedFeatures, extract, extract_pictures, similarity
from reid_sdk.evaluation.open_set import ScoreMargins, Trial
from reid_sdk.images import Image
from reid_sdk.matching.calibration import DomainScores, fit_calibration, thin
from reid_sdk.matching.open_set import DEFAULT_RATE, Judge
from reid_sdk.matching.quality import degraded_groups, fit_quality
from reid_sdk.matching.site_space import SiteSpace
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, Manifest, Margins, SiteFit

SIZES = (1, 3, 9, 32, 128)
FEWEST_PAIRS, VIEWS = 20, 3  # in footage a pair is seen in many poses, and counts as a few trials
AIM = 0.8  # of the rate, so that the rate is a ceiling
LEAST_FOUND = 10  # percent, in the easiest trial: twice what chance finds at the default rate
BEYOND = 3  # times the largest group tried, where no bar is under the curve's own any more
TAIL_PAIRS = 1_500  # of people, which show strangers' upper tail: ten of them lie in it
MOST_LOWERED = 1.5  # standard scores under the curve's own bar
# The error, in standard scores, of a level that one person shows: across cameras, and within one.
LEVEL_ERRORS = (1.25, 1.9)


@dataclass(frozen=True)
class SitePeople:
    samples: Sequence[Sample]
    features: ExtractedFeatures
    pictures: Sequence[Image]
    apart: np.ndarray | None = None  # which people, in sorted order, are known to differ; else all

    @classmethod
    def labelled(cls, embedder: Embedder, samples: Sequence[Sample]) -> SitePeople:
        samples = thin(samples)
        return cls(samples, extract(embedder, samples), [sample.path for sample in samples])

    @property
    def people(self) -> np.ndarray:
        return np.unique([str(sample.person) for sample in self.samples], return_inverse=True)[1]

    def by_person(self) -> list[list[Image]]:
        people = self.people
        own = (np.flatnonzero(people == person) for person in range(people.max() + 1))
        return [[self.pictures[at] for at in rows.tolist()] for rows in own]

    def trials(self) -> list[Trial]:
        """One within cameras and then, if people cross them, one that asks from another camera."""
        people, cameras = self.people, np.array([sample.camera or "" for sample in self.samples])
        apart = ~np.eye(people.max() + 1, dtype=bool) if self.apart is None else self.apart
        early, alone = np.zeros((2, len(people)), bool)
        for rows in (np.flatnonzero(people == person) for person in range(len(apart))):
            for own in (rows[cameras[rows] == camera] for camera in set(cameras[rows])):
                early[own[: math.ceil(len(own) / 2)]], alone[own] = True, len(own) == 1
        names, counts = np.unique(cameras, return_counts=True)
        busiest = cameras == names[counts.argmax()]
        crossing = len(np.intersect1d(people[busiest], people[~busiest])) > 1
        one = busiest if 2 * len(set(people[busiest])) > len(apart) else np.ones_like(busiest)
        asked = one & (~early | alone)
        trials = [Trial(self.features, people, one & early, asked, apart, True)]
        if crossing:
            trials.append(Trial(self.features, people, ~busiest, busiest, apart, False))
        return trials


class Change(NamedTuple):
    """Percent of strangers named and of known people found, with so many enrolled."""

    enrolled: int
    before: tuple[float, float] | None
    after: tuple[float, float]


class SiteCalibration(NamedTuple):
    model: ModelFile
    changes: list[Change]
    across_cameras: bool  # whether those were measured from one camera to others
    curves: dict[int, ScoreMargins]


def calibrate_site(
    model: ModelFile,
    site: SitePeople,
    rate: float = DEFAULT_RATE,
    embedder: Embedder | None = None,
) -> SiteCalibration:
    """Raises if the people are too few to show `rate`, or if the result finds hardly any.

    An `embedder` measures what poor pictures do here. Only with that can cosines be judged in the
    site's own space, which finds more people.
    """
    manifest = model.manifest
    general = manifest.calibration or _curve(manifest, site, site.features, rate)
    space, features = None, site.features
    if embedder and not manifest.matcher:
        space = SiteSpace.within_people(features.vectors, site.people)
        features = ExtractedFeatures(space.project(features.vectors), None)
    own, quality = _curve(manifest, site, features, rate), general.quality
    if embedder and (space or not quality):
        groups = [*_degraded(embedder, site)]
        quality = fit_quality(Judge(own, not manifest.matcher, space), groups)
        if not general.quality:
            plain = fit_quality(Judge(general, not manifest.matcher), groups)
            general = general.model_copy(update={"quality": plain})
    if quality:  # the site's own pictures are what its curve has allowed for already
        bias = -float(site.features.vectors.mean(axis=0) @ quality.weights)
        quality = quality.model_copy(update={"bias": round(bias, 4)})

    def calibrated(margins: Margins) -> ModelFile:
        fitted = own.model_copy(update={"drift": 0.0, "quality": quality, "margins": margins})
        if space:
            mean, axes = (part.astype(float).round(4).tolist() for part in space)
            nested = SiteFit(mean=mean, axes=axes, calibration=fitted)
            fitted = general.model_copy(update={"site": nested, "lowest_rate": own.lowest_rate})
        return model.with_manifest(calibration=fitted)

    trials, count, rate = site.trials(), int(site.people.max()) + 1, min(rate, DEFAULT_RATE)
    draft, sizes = calibrated(()), sorted({min(size, count // 2) for size in SIZES})
    results = [result for trial in trials if (result := trial.run(draft, sizes, rate))]
    margins = _margins(results[0], results[-1], rate, int(trials[0].apart.sum()) // 2)
    crossed = len(results) > 1
    after = {n: results[-1][n].rates(other if crossed else same) for n, other, same in margins[:-1]}
    if max(found for _, found in after.values()) < LEAST_FOUND:
        raise DatasetError(
            f"at a rate of {rate:g}, this model finds hardly any of these people, so nothing "
            "was written: check their labels, or use another model"
        )
    before = {}
    if manifest.calibration and manifest.calibration.lowest_rate <= rate:
        before = trials[len(results) - 1].run(model, list(after), rate)
    return SiteCalibration(
        calibrated(margins),
        [Change(n, before[n].rates() if before else None, rates) for n, rates in after.items()],
        crossed,
        results[-1],
    )


def _degraded(embedder: Embedder, site: SitePeople) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for pictures in degraded_groups([site.by_person()]):
        group = extract_pictures(embedder, pictures)
        yield group.vectors, similarity(embedder.model.manifest.matcher, group, group)(slice(None))


def _curve(
    manifest: Manifest, site: SitePeople, features: ExtractedFeatures, rate: float
) -> Calibration:
    scores = similarity(manifest.matcher, features, features)
    strangers = DomainScores.score(scores, site.samples, site.apart)
    if site.apart is not None:
        if strangers.pairs < FEWEST_PAIRS:
            raise DatasetError(
                f"a camera saw {strangers.pairs} pairs of people at once, and calibration takes "
                f"{FEWEST_PAIRS}: give longer or busier footage"
            )
        strangers = replace(strangers, pairs=VIEWS * strangers.pairs)
    fitted = fit_calibration([strangers], rate)
    if manifest.calibration and strangers.pairs < TAIL_PAIRS:
        trust = strangers.pairs / TAIL_PAIRS
        return _with_tail_of(manifest.calibration, fitted, trust, not manifest.matcher)
    return fitted


def _with_tail_of(
    earlier: Calibration, fitted: Calibration, trust: float, cosine: bool
) -> Calibration:
    """Among few people the tail is one look-alike or none, so it is at least the earlier one's."""
    judge = Judge(fitted, cosine)
    (_, low, high), (_, start, end) = judge.to_fisher([earlier.scores, fitted.scores])
    top = judge.from_fisher(start + high - low + trust * max(0, end - start - high + low))
    return fitted.model_copy(update={"scores": (*fitted.scores[:2], round(top, 4))})


def _margins(
    within: dict[int, ScoreMargins], across: dict[int, ScoreMargins], rate: float, pairs: int
) -> Margins:
    """Each bar is moved to where these strangers pass at the rate, or else by its likely error.

    The error is of people whom the fit never saw, and a gallery's own cohort lessens it. Few
    `pairs` can raise a bar, but hardly lower it.
    """
    lowest, people = -min(MOST_LOWERED, pairs / TAIL_PAIRS), math.sqrt(2 * pairs)

    def margin(size: int, scored: ScoreMargins, uncertainty: float) -> float:
        moved = float(np.quantile(scored.strangers.clip(min=lowest), 1 - AIM * rate))
        return round(max(moved, min(moved, 0) + uncertainty / math.sqrt(people) / size**0.25), 3)

    rows = [
        (n, margin(n, one, LEVEL_ERRORS[0]), margin(n, within.get(n, one), LEVEL_ERRORS[1]))
        for n, one in across.items()
    ]
    size, other, same = rows[-1]
    rows.append((BEYOND * size, max(other, 0), same))
    return tuple((size, other, max(other, same)) for size, other, same in rows)

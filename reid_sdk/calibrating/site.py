"""Fitting a calibration to a site's people, and measuring what it changes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reid_sdk.datasets import Sample
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import ExtractedFeatures, extract, similarity
from reid_sdk.evaluation.open_set import Excess, Trial
from reid_sdk.images import Image
from reid_sdk.matching.calibration import DomainScores, fit_calibration, thin
from reid_sdk.matching.open_set import DEFAULT_RATE, Judge
from reid_sdk.matching.quality import fit_quality, spoiled_groups
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, Quality

SIZES = (1, 3, 9, 32, 128)
FEWEST_PAIRS, VIEWS = 20, 3  # in footage a pair is seen in many poses, and counts as a few trials
AIM = 0.8  # of the rate, so that the rate is a ceiling
BEYOND = 3  # times the largest group tried, where no bar is under the curve's own any more
TAIL_PAIRS = 1_500  # of people, which show strangers' upper tail: ten of them lie in it
DOUBT = 1.2  # the error, in standard scores, of a quantile that is read from one person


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
    curves: dict[int, Excess]


def calibrate_site(
    model: ModelFile,
    site: SitePeople,
    rate: float = DEFAULT_RATE,
    embedder: Embedder | None = None,
) -> SiteCalibration:
    """With an `embedder`, a model that has no measure of picture quality gains one.

    Raises if the people are too few to show `rate`, or if the result finds none of them.
    """
    manifest, features = model.manifest, site.features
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
        fitted = _with_tail_of(manifest.calibration, fitted, not manifest.matcher)
    quality = _quality(model, fitted, site, embedder)
    fitted = fitted.model_copy(update={"drift": 0.0, "quality": quality})

    trials, rate = site.trials(), min(rate, DEFAULT_RATE)
    draft, count = model.with_manifest(calibration=fitted), int(site.people.max()) + 1
    sizes = sorted({min(size, count // 2) for size in SIZES})
    results = [trial.run(draft, sizes, rate) for trial in trials]
    results = [result for result in results if result]
    # Each bar is moved to where these strangers pass at the rate, and raised by its likely error.
    margins = [
        {size: _margin(excess, rate) + DOUBT / math.sqrt(count) for size, excess in result.items()}
        for result in results
    ]
    after = {size: excess.rates(margins[-1][size]) for size, excess in results[-1].items()}
    if not any(found for _, found in after.values()):
        raise DatasetError(
            f"at a rate of {rate:g}, this model finds none of these people, so nothing was "
            "written: check their labels, or use another model"
        )
    rows = tuple(
        (size, round(other, 3), round(max(other, margins[0].get(size, other)), 3))
        for size, other in margins[-1].items()
    )
    size, *last = rows[-1]
    other, same = (max(margin, round(DOUBT / math.sqrt(count), 3)) for margin in last)
    rows += ((BEYOND * size, other, same),)
    before = {}
    if manifest.calibration and manifest.calibration.lowest_rate <= rate:
        before = trials[len(results) - 1].run(model, list(after), rate)
    return SiteCalibration(
        model.with_manifest(calibration=fitted.model_copy(update={"margins": rows})),
        [Change(n, before[n].rates() if before else None, rates) for n, rates in after.items()],
        len(results) > 1,
        results[-1],
    )


def _with_tail_of(earlier: Calibration, fitted: Calibration, cosine: bool) -> Calibration:
    """Few people seldom hold a look-alike, so their tail is made as long as the earlier one."""
    straight, bent = (np.arctanh, np.tanh) if cosine else (np.asarray, np.asarray)
    with np.errstate(all="ignore"):
        (_, low, high), start = straight(earlier.scores), straight(fitted.scores[1])
    top = float(np.fmax(fitted.scores[2], bent(start + high - low)))
    return fitted.model_copy(update={"scores": (*fitted.scores[:2], round(top, 4))})


def _margin(excess: Excess, rate: float) -> float:
    """Never far below the curve's own bar, whatever few or poor pictures say."""
    return float(np.quantile(excess.strangers.clip(min=-1.5), 1 - AIM * rate))


def _quality(
    model: ModelFile, fitted: Calibration, site: SitePeople, embedder: Embedder | None
) -> Quality | None:
    """Measured from the site's own pictures, which the new curve has allowed for already."""
    manifest, people = model.manifest, site.people
    quality = manifest.calibration.quality if manifest.calibration else None
    if quality is None and embedder and not manifest.matcher:
        own = [np.flatnonzero(people == person).tolist() for person in range(people.max() + 1)]
        groups = spoiled_groups([[[site.pictures[at] for at in rows] for rows in own]])
        scored = ((vectors, vectors @ vectors.T) for vectors in map(embedder.embed, groups))
        quality = fit_quality(Judge(fitted, cosine=True), scored)
    if quality is None:
        return None
    bias = -float(site.features.vectors.mean(axis=0) @ quality.weights)
    return quality.model_copy(update={"bias": round(bias, 4)})

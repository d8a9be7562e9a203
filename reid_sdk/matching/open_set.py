"""Deciding whether a best match is the person, or only the nearest stranger.

Strangers score higher on cameras that a model never saw, so a fixed threshold fails there. Their
lead over the next few people hardly moves, so that is what is judged, as far as there are others.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from reid_sdk.errors import ReidError
from reid_sdk.model.manifest import Calibration

DEFAULT_RATE = 0.05
RIVALS = 8
TAIL_LEVELS = (0.9, 0.999)  # the quantiles of strangers' scores that `centre` and `spread` fit
AIM = 0.9  # on other cameras, aim at this share of the rate, so that the rate is a ceiling
# What other cameras add to a stranger's lead, in spreads. Chosen on WARD and VIPeR.
SAME_CAMERA, A_PICTURE, MOST_PICTURES = 0.5, 0.05, 64
UNNAMED = 0.4
MANY_PICTURES = 16
HALVED_AT = 12  # rivals
# Past the calibrated sizes, leads shrink as a normal curve's do, but less, and then stop.
CAUTION, MOST_PEOPLE = 0.7, 512


def rival_weight(rivals: int) -> float:
    """How far this many rivals are trusted to show the level of strangers' scores."""
    return min(1.0, 1.25 * rivals / (rivals + 2))


def rival_level(scores: np.ndarray) -> np.ndarray:
    """What the best person is measured from. The last axis holds people's scores, best first."""
    rivals = scores[..., 1 : RIVALS + 1]
    count = rivals.shape[-1]
    return rival_weight(count) * rivals.sum(axis=-1) / max(1, count)


@lru_cache(maxsize=1024)
def lead_needed(
    calibration: Calibration,
    people: int,
    rate: float,
    pictures: tuple[int, ...] = (1,),
    same_camera: bool = True,
) -> float:
    """The lead over `rival_level` that a stranger reaches at most `rate` of the time.

    `pictures` is how many the best person has, and then the runner-up. Many give a stranger more
    chances, and few make leads vary more. `same_camera` is whether the query may be from the camera
    of the best entry, which helps a stranger too.
    """
    aim, people = _aim(calibration, rate), min(people, MOST_PEOPLE)
    tables = (calibration.single_leads or calibration.leads, calibration.leads)
    ends = [_look_up(calibration, table, people, aim) for table in tables]
    lead = float(np.interp(math.log(min(pictures)), [0, math.log(MANY_PICTURES)], ends))
    if people > (largest := calibration.sizes[-1]):
        lead *= (_normal_lead(people, aim) / _normal_lead(largest, aim)) ** CAUTION
    luck = A_PICTURE * math.log(min(pictures[0], MOST_PICTURES)) + SAME_CAMERA * same_camera
    return lead + calibration.drift * calibration.spread * luck / (1 + (people - 1) / HALVED_AT)


def score_needed(calibration: Calibration, entries: int, rate: float, *, cosine: bool) -> float:
    """For unnamed entries, whose runners-up may be the same person and so cannot be rivals."""
    tail = _above(_aim(calibration, rate) / entries) + calibration.drift * UNNAMED
    if not cosine:
        return calibration.centre + calibration.spread * tail
    # A straight line would pass 1 in a large gallery, so extend it in Fisher's z.
    low, high = (_above(1 - level) for level in TAIL_LEVELS)
    ends = np.clip(
        [calibration.centre + calibration.spread * z for z in (low, high)], -0.999, 0.999
    )
    first, last = np.arctanh(ends).tolist()
    return math.tanh(first + (last - first) * (tail - low) / (high - low))


def check_rate(calibration: Calibration, rate: float) -> None:
    lowest, highest = calibration.rates[0] / _aim(calibration, 1), calibration.rates[-1]
    if not isinstance(rate, numbers.Real) or not lowest * (1 - 1e-9) <= rate <= highest:
        raise ReidError(
            f"this model's calibration covers rates from {lowest:.2g} to {highest:g}, not {rate}: "
            "run reid calibrate on more people for a lower one"
        )


def _aim(calibration: Calibration, rate: float) -> float:
    return rate * AIM if calibration.drift else rate


def _look_up(
    calibration: Calibration, table: Sequence[Sequence[float]], people: int, rate: float
) -> float:
    by_size = [np.interp(math.log(rate), np.log(calibration.rates), row) for row in table]
    return float(np.interp(math.log(people), np.log(calibration.sizes), by_size))


def _above(share: float) -> float:
    """The standard score that this share of a normal curve lies above."""
    return -NormalDist().inv_cdf(share)


def _normal_lead(people: int, rate: float) -> float:
    rivals = [_above((rank - 0.375) / (people + 0.25)) for rank in range(2, RIVALS + 2)]  # Blom's
    return _above(rate / people) - sum(rivals) / RIVALS

"""Deciding whether a best match is the person, or only the nearest stranger.

Strangers score higher on cameras that a model never saw, so a fixed threshold fails there. Their
lead over the next few people hardly moves, so that is what is judged, as far as there are others.
"""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from reid_sdk.errors import ReidError
from reid_sdk.manifest import Calibration

DEFAULT_RATE = 0.05
RIVALS = 8
AIM = 0.6  # on other cameras, aim at this share of the rate, so that the rate is a ceiling


def rival_weight(rivals: int) -> float:
    """How far this many rivals are trusted to show the level of strangers' scores."""
    return min(1.0, 1.25 * rivals / (rivals + 2))


def rival_level(scores: np.ndarray) -> np.ndarray:
    """What the best person is measured from. The last axis holds people's scores, best first."""
    rivals = scores[..., 1 : RIVALS + 1]
    count = rivals.shape[-1]
    return rival_weight(count) * rivals.sum(axis=-1) / max(1, count)


def lead_needed(calibration: Calibration, people: int, rate: float) -> float:
    """The lead over `rival_level` that a stranger reaches at most `rate` of the time."""
    aim = math.log(_aim(calibration, rate))
    by_size = [np.interp(aim, np.log(calibration.rates), row) for row in calibration.leads]
    lead = np.interp(math.log(people), np.log(calibration.sizes), by_size)
    unseen = 1 - rival_weight(min(people - 1, RIVALS))
    return float(lead) + unseen * calibration.drift * calibration.spread


def score_needed(calibration: Calibration, entries: int, rate: float) -> float:
    """For unnamed entries, whose runners-up may be the same person and so cannot be rivals."""
    tail = -NormalDist().inv_cdf(_aim(calibration, rate) / entries)
    return calibration.centre + calibration.spread * (tail + calibration.drift / 2)


def check_rate(calibration: Calibration, rate: float) -> None:
    lowest, highest = calibration.rates[0] / _aim(calibration, 1), calibration.rates[-1]
    if not lowest * (1 - 1e-9) <= rate <= highest:
        raise ReidError(
            f"this model's calibration covers rates from {lowest:.2g} to {highest:g}, not {rate}: "
            "run reid calibrate on more people for a lower one"
        )


def _aim(calibration: Calibration, rate: float) -> float:
    return rate * AIM if calibration.drift else rate

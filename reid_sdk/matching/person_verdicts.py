"""Which of a site's people a query shows, judged by what sets each apart from the others.

With the site's mean out and what its people share damped, strangers follow the model's own curve
about zero, even where everyone dresses alike. A person can pass in two ways. Their mean suits a
picture from elsewhere, and their nearest view suits a screenshot of the same footage.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import (
    HIGHEST_RATE,
    MOST_PEOPLE,
    TOO_POOR,
    Cohort,
    Judge,
    best_above,
)
from reid_sdk.matching.site_space import SiteSpace

FEWEST_PEOPLE = 5  # whose mean is more the site's than their own
LIKELY = 8  # times the rate, at which a person is worth showing but is not confident
# How far the tail of strangers' best views lies past a normal curve's.
# `python -m benchmarks.site_matching --select [MODEL]` tries other values.
VIEW_TAIL = 1.65
SAMPLED_VIEWS = 300

PersonVerdict = Literal["confident", "likely", "unlikely"]
PersonVerdicts = dict[int, PersonVerdict]  # by person, best first


class Candidates(NamedTuple):
    """Means of crops, by person. They are the nearest of the `comparisons` that a query faces."""

    means: Mapping[int, np.ndarray]  # (K, D) each
    comparisons: int


def judge_people(
    judge: Judge, query: np.ndarray, people: Candidates, views: Candidates, rate: float
) -> PersonVerdicts:
    """`people` has one mean each, and takes in a sample of the site.

    Pictures that are too poor to judge are left out, as is anyone who has only those.
    """
    if judge.shifts(query) >= TOO_POOR:
        return {}
    space = SiteSpace.between_people(np.vstack([*people.means.values()]))
    asked, own = space.project(query), float(judge.shifts(unit(query)))
    tried = [(people, 0.0), *([(views, _spread(space, views))] if views.means else [])]
    rates = [min(times * rate, HIGHEST_RATE) / len(tried) for times in (1, LIKELY)]
    needed = partial(
        judge.needed,
        cohort=Cohort(0, MOST_PEOPLE),  # the space puts the level at zero, with no doubt
        same_camera=False,
        agreement=space.agreement(query),
    )
    centre = judge.to_fisher(judge.score_at(0))  # where the model's curve has the site's zero
    margins: dict[int, np.ndarray] = {}  # over the bar for confident, and over that for likely
    for (candidates, count), spread in tried:
        floors = [centre + VIEW_TAIL * spread * best_above(share, count) for share in rates]
        for person, means in candidates.items():
            if len(clear := means[judge.shifts(means) < TOO_POOR]):
                cosines = space.project(clear) @ asked
                shift = (own + float(judge.shifts(unit(clear[cosines.argmax()])))) / 2
                bars = judge.to_fisher([needed(share, count, shift) for share in rates])
                margin = centre + judge.to_fisher(cosines.max()) - np.maximum(bars, floors)
                margins[person] = np.maximum(margin, margins.get(person, margin))
    return {
        person: "confident" if sure >= 0 else "likely" if likely >= 0 else "unlikely"
        for person, (sure, likely) in sorted(margins.items(), key=lambda pair: -pair[1][0])
    }


def _spread(space: SiteSpace, views: Candidates) -> float:
    """The standard deviation of Fisher's z between views of different people.

    These share poses and backgrounds, of which a model's calibration knows nothing.
    """
    owners = np.repeat([*views.means], [*map(len, views.means.values())])
    sample = slice(None, None, 1 + len(owners) // SAMPLED_VIEWS)
    vectors, owners = space.project(np.vstack([*views.means.values()])[sample]), owners[sample]
    cosines = (vectors @ vectors.T)[owners[:, None] != owners]
    return float(np.arctanh(cosines.clip(-0.9999, 0.9999)).std()) if len(cosines) else 0.0


def best_of(first: PersonVerdicts, second: PersonVerdicts) -> PersonVerdicts:
    """Each person's better verdict, best first."""
    both, best = [*first.items(), *second.items()], PersonVerdicts()
    for person, verdict in sorted(both, key=lambda pair: get_args(PersonVerdict).index(pair[1])):
        best.setdefault(person, verdict)
    return best

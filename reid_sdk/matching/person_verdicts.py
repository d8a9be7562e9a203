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
from reid_sdk.matching.open_set import HIGHEST_RATE, TOO_POOR, Cohort, Judge
from reid_sdk.matching.site_space import SiteSpace

FEWEST_PEOPLE = 5  # whose mean is more the site's than their own
LIKELY = 8  # times the rate, at which a person is worth showing but is not confident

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
    tried = [one for one in (people, views) if one.means]
    rates = [min(times * rate, HIGHEST_RATE) / len(tried) for times in (1, LIKELY)]
    needed = partial(
        judge.needed,
        cohort=Cohort(0, len(people.means)),
        same_camera=False,
        agreement=space.agreement(query),
    )
    margins: dict[int, np.ndarray] = {}  # over the bar for confident, and over that for likely
    for one in tried:
        for person, means in one.means.items():
            if len(clear := means[judge.shifts(means) < TOO_POOR]):
                cosines = space.project(clear) @ asked
                score = judge.from_fisher(judge.to_fisher([cosines.max(), judge.score_at(0)]).sum())
                shift = (own + float(judge.shifts(unit(clear[cosines.argmax()])))) / 2
                bars = [needed(share, one.comparisons, shift) for share in rates]
                margin = judge.standard(score) - judge.standard(bars)
                margins[person] = np.maximum(margin, margins.get(person, margin))
    return {
        person: "confident" if sure >= 0 else "likely" if likely >= 0 else "unlikely"
        for person, (sure, likely) in sorted(margins.items(), key=lambda pair: -pair[1][0])
    }


def best_of(first: PersonVerdicts, second: PersonVerdicts) -> PersonVerdicts:
    """Each person's better verdict, best first."""
    both, best = [*first.items(), *second.items()], PersonVerdicts()
    for person, verdict in sorted(both, key=lambda pair: get_args(PersonVerdict).index(pair[1])):
        best.setdefault(person, verdict)
    return best

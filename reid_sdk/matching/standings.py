"""Which of a site's people a query shows, judged by what sets each apart from the others.

With the site's mean out and what its people share damped, strangers follow the model's own curve
about zero, even where everyone dresses alike.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import HIGHEST_RATE, TOO_POOR, Cohort, Judge
from reid_sdk.matching.site_space import SiteSpace

FEWEST_PEOPLE = 5  # whose mean is more the site's than their own
LIKELY = 8  # times the rate, at which a person is worth showing but is not confident

# By person, best first: how far short of the bar. It is 0 if confident, and infinite if unlikely.
Standings = dict[int, float]


def standings(
    judge: Judge, query: np.ndarray, people: dict[int, np.ndarray], chances: int, rate: float
) -> Standings:
    """`people` are the means of the nearest, and of a sample, of `chances` people.

    Those whose pictures, or the query's, are too poor to judge are left out.
    """
    ids, means = list(people), np.array(list(people.values()))
    space = SiteSpace.between_people(means)
    cosines = (space.project(means) @ space.project(query)).clip(-0.9999, 0.9999)
    scores = np.tanh(np.arctanh(cosines) + np.arctanh(judge.score_at(0)))
    shifts = (judge.shifts(unit(query)) + judge.shifts(unit(means))) / 2
    clear = np.maximum(judge.shifts(query), judge.shifts(means)) < TOO_POOR
    needed = partial(
        judge.needed,
        chances=chances,
        cohort=Cohort(0, len(ids)),
        same_camera=False,
        agreement=space.agreement(query),
    )

    def shortfall(at: int) -> float:
        if scores[at] < needed(min(LIKELY * rate, HIGHEST_RATE), shift=shifts[at]):
            return math.inf
        return max(0.0, needed(rate, shift=shifts[at]) - float(scores[at]))

    return {ids[at]: shortfall(at) for at in np.argsort(-scores).tolist() if clear[at]}

"""Fitting a model's measure of picture quality.

Whatever degrades a camera's pictures degrades everyone's alike, so their embeddings gain a part in
common, and strangers score higher. That part can be read from one embedding. A ridge regression
learns to, from groups of strangers whose pictures are degraded in one way for each group.
Pictures that show next to nothing are past any line, and gather at a few points, which are kept.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from reid_sdk.images import Image, decode
from reid_sdk.images.figures import draw_figure
from reid_sdk.matching.degradations import DEGRADATIONS
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import Judge, expected_ranks
from reid_sdk.model.manifest import Quality

GROUP, STRENGTHS = 32, 6
DRAWN = range(1_000, 1_384)  # other figures than the demo and the tests draw
NEAREST = 3  # of a group's strangers: a decision turns on the upper tail
WORST = 4.5  # a greater shift tells no more, and would bend the fit
RIDGE = 3.0
BLANK, SAME_BLANK, MOST_BLANKS = 0.7, 0.9, 16  # cosines: within a blank group, and between two


def degraded_groups(domains: Sequence[Sequence[Sequence[Image]]]) -> Iterator[list[np.ndarray]]:
    """From each domain's people, and each person's pictures: groups with one picture of each."""
    rng = np.random.default_rng(0)

    def group(people: Sequence[Sequence[Image]]) -> list[np.ndarray]:
        chosen = [people[at] for at in rng.permutation(len(people))[:GROUP]]
        return [decode(pictures[int(rng.integers(len(pictures)))]) for pictures in chosen]

    for at in np.resize(rng.permutation(len(domains)), max(STRENGTHS, len(domains))):
        yield group(domains[int(at)])
    for degrade in DEGRADATIONS.values():
        for step, at in enumerate(np.resize(rng.permutation(len(domains)), STRENGTHS)):
            yield [degrade(crop, step / (STRENGTHS - 1)) for crop in group(domains[int(at)])]
    yield [draw_figure(person, 100 + person % STRENGTHS) for person in DRAWN]


def fit_quality(judge: Judge, groups: Iterable[tuple[np.ndarray, np.ndarray]]) -> Quality:
    """From each group's unit vectors, and the model's scores of it against itself."""
    rows, shifts, means = [], [], []
    for vectors, scores in groups:
        if judge.space:
            scores = judge.project(vectors) @ judge.project(vectors).T
        others = scores[~np.eye(len(scores), dtype=bool)].reshape(len(scores), -1)
        nearest = judge.standard(-np.sort(-others)[:, :NEAREST])
        rows.append(vectors)
        if judge.cosine and others.mean() >= BLANK:
            means.append(judge.project(vectors).mean(axis=0))
        shifts.append((nearest - expected_ranks(NEAREST, len(scores) - 1)).mean(axis=1))
    x, y = np.concatenate(rows), np.concatenate(shifts).clip(max=WORST)
    weights, bias = ridge(x, y)
    error = float(np.std(x @ weights + bias - y))
    return Quality(
        weights=weights.round(4).tolist(),
        bias=round(bias, 4),
        error=round(error, 4),
        blanks=[blank.astype(float).round(3).tolist() for blank in _distinct(means)],
    )


def _distinct(means: list[np.ndarray]) -> list[np.ndarray]:
    """Their directions, from the tightest group on."""
    kept: list[np.ndarray] = []
    for mean in map(unit, sorted(means, key=lambda mean: -mean @ mean)):
        if all(mean @ other < SAME_BLANK for other in kept):
            kept.append(mean)
    return kept[:MOST_BLANKS]


def ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and bias that give `y` from the rows of `x`."""
    centred = x.astype(float) - x.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(x.shape[1]), centred.T @ y)
    return weights, float(y.mean() - x.mean(axis=0) @ weights)

"""Scoring and calibrating a network on the held-out identities."""

from __future__ import annotations

from functools import partial

import numpy as np

from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.matching.calibration import DomainScores, fit_calibration
from reid_sdk.matching.nearest import Similarity
from reid_sdk.model.manifest import Calibration, Score
from training.data.sets import Identities
from training.methods.base import Method


def compare(method: Method, rows: np.ndarray) -> Similarity:
    """The method's scores of these pictures against each other. Each is scored in one process."""
    encoder = method.context.encoder
    scores = encoder.compare(encoder.embed(rows), method.similarity, lambda whole: whole)
    return scores.cpu().numpy().__getitem__


def score(similarity: Similarity, people: Identities) -> Score:
    """Each picture queries all the others."""
    scores = score_ranking(similarity, people.samples, people.samples)
    return Score(rank1=scores.rank1, mean_ap=scores.mean_ap)


def calibrate(similarity: Similarity, people: Identities) -> Calibration | None:
    """None with too few people, and then `identify` asks for `reid calibrate`."""
    sites = []
    for number in np.unique(people.sets):
        rows = np.flatnonzero(people.sets[people.labels] == number)  # a set's rows are consecutive
        own = slice(rows[0], rows[-1] + 1)
        if np.count_nonzero(people.sets == number) > 1:
            sites.append(DomainScores.score(partial(_within, similarity, own), people.samples[own]))
    try:
        return fit_calibration(sites)
    except DatasetError:
        return None


def _within(similarity: Similarity, own: slice, rows: slice) -> np.ndarray:
    return similarity(slice(own.start + rows.start, own.start + rows.stop))[:, own]

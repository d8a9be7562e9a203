"""Fitting how strangers score, from pictures of people who are known to differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from reid_sdk.datasets import Sample
from reid_sdk.errors import DatasetError
from reid_sdk.matching.nearest import Similarity, blocks
from reid_sdk.matching.open_set import DEFAULT_RATE, HIGHEST_RATE
from reid_sdk.model.manifest import KNOTS, Calibration

MOST_PEOPLE, MOST_PICTURES, MOST_SCORES = 1_024, 8_192, 2_000_000


@dataclass(frozen=True)
class DomainScores:
    """Strangers who could be taken for each other: those of one place, or of one dataset."""

    scores: np.ndarray  # of pairs of pictures
    weights: np.ndarray  # so that each pair of people counts once
    pairs: int  # of people, each of which is one trial of a rate

    @classmethod
    def score(
        cls, similarity: Similarity, samples: Sequence[Sample], apart: np.ndarray | None = None
    ) -> DomainScores:
        """`similarity` compares `samples` with themselves.

        `apart` says which people, in sorted order, are known to differ. By default all are.
        """
        labels = [str(sample.person) for sample in samples]
        _, own, counts = np.unique(labels, return_inverse=True, return_counts=True)
        apart = ~np.eye(len(counts), dtype=bool) if apart is None else apart
        scores, weights, share = [], [], 1 / counts[own].astype(np.float32)
        step = 1 + len(samples) ** 2 // MOST_SCORES
        for rows in blocks(len(samples), len(samples)):
            strangers = apart[own[rows, None], own]
            scores.append(similarity(rows)[strangers][::step].copy())
            weights.append((share[rows, None] * share)[strangers][::step] * step)
        return cls(np.concatenate(scores), np.concatenate(weights), int(apart.sum()) // 2)


def thin(samples: Sequence[Sample]) -> list[Sample]:
    """An even sample of the labelled pictures, few enough to score against each other."""
    labelled = [sample for sample in samples if sample.person is not None]
    if not labelled:
        raise DatasetError("calibration needs pictures of labelled people")
    people = set(list(dict.fromkeys(sample.person for sample in labelled))[:MOST_PEOPLE])
    labelled = [sample for sample in labelled if sample.person in people]
    return labelled[:: math.ceil(len(labelled) / MOST_PICTURES)]


def fit_calibration(domains: Sequence[DomainScores], rate: float = DEFAULT_RATE) -> Calibration:
    """For cameras other than these. Showing a rate takes 3 / rate pairs (the rule of three)."""
    if not 0 < rate <= HIGHEST_RATE:
        raise DatasetError(f"the rate must be above 0 and at most {HIGHEST_RATE}, not {rate}")
    rate, pairs = min(rate, DEFAULT_RATE), sum(domain.pairs for domain in domains)
    if pairs * rate < 3:
        people = math.ceil(0.5 + math.sqrt(0.25 + 6 / rate))
        raise DatasetError(
            f"{pairs} pairs of different people cannot show a rate of {rate:g}: "
            f"that takes {math.ceil(3 / rate):,} pairs, so pictures of {people} people"
        )
    scores = np.concatenate([domain.scores for domain in domains])
    order = np.argsort(scores)
    below = np.concatenate([domain.weights for domain in domains])[order].cumsum(dtype=float)
    places = np.searchsorted(below / below[-1], [NormalDist().cdf(knot) for knot in KNOTS])
    quantiles = tuple(round(score, 4) for score in scores[order[places]].tolist())
    return Calibration(scores=quantiles, lowest_rate=3 / pairs)

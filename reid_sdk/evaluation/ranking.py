"""CMC and mean average precision, by Market-1501's single-query protocol."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_sdk.datasets import Sample, single_camera
from reid_sdk.errors import DatasetError
from reid_sdk.matching.nearest import Similarity, blocks

RANKS = 50


@dataclass(frozen=True)
class Scores:
    """All in percent. `cmc[k - 1]` is the share of queries with a true match in the first k."""

    cmc: np.ndarray
    mean_ap: float
    queries: int  # those with a true match to find; the others do not count

    @property
    def rank1(self) -> float:
        return float(self.cmc[0])


def score_ranking(
    similarity: Similarity, queries: Sequence[Sample], gallery: Sequence[Sample]
) -> Scores:
    """Score a ranking in bounded memory. A tie counts against the true match.

    A query ignores itself, and its person's pictures from its own camera if there are several.
    """
    across_cameras = not single_camera([*queries, *gallery])
    pictures_of = defaultdict(list)
    for at, sample in enumerate(gallery):
        if sample.person is not None:
            pictures_of[sample.person].append(at)

    def counts(query: Sample, other: Sample) -> bool:
        same_view = across_cameras and query.camera is not None and query.camera == other.camera
        return not same_view and query.path != other.path

    first, precision = [], []
    for rows in blocks(len(queries), len(gallery)):
        for query, scores in zip(queries[rows], similarity(rows), strict=True):
            own = pictures_of.get(query.person or "", [])
            true = np.sort(scores[[at for at in own if counts(query, gallery[at])]])[::-1]
            if true.size:
                false = np.sort(np.delete(scores, own))
                found = np.arange(1, true.size + 1)
                ranks = found + false.size - np.searchsorted(false, true)
                first.append(ranks[0])
                precision.append(np.mean(found / ranks))
    if not first:
        raise DatasetError(
            "no query has another picture of its person, from another camera, to find"
        )
    cmc = 100 * np.mean(np.array(first)[:, None] <= np.arange(1, RANKS + 1), axis=0)
    return Scores(cmc, 100 * float(np.mean(precision)), len(first))

"""QAConv's speed, and the Jaccard distance's memory: `python -m benchmarks.matching`.

Neither needs research data or a trained model. Name `qaconv` or `jaccard` to run only that one.
"""

from __future__ import annotations

import sys
import time

import numpy as np

from benchmarks.report import hardware, peak_megabytes, publish, table
from reid_sdk.evaluation.timing import median_seconds
from reid_sdk.matching.jaccard import jaccard_distances, reciprocal_features
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.qaconv import qaconv_scores
from reid_sdk.model.manifest import Matcher

SHAPE = (128, 24, 8)
JOBS = ((1, 200), (16, 500))  # queries and gallery: a shortlist, and a part of an evaluation
PICTURES, PEOPLE, DIMENSION = 30_000, 1_000, 2_048


def qaconv() -> str:
    rows = [_race(*job) for job in JOBS]
    return f"{table(rows)}\n\nMeasured on {hardware()}."


def _race(queries: int, gallery: int) -> dict[str, str]:
    import torch

    rng, (channels, height, width) = np.random.default_rng(0), SHAPE
    maps = unit(rng.standard_normal((queries + gallery, height, width, channels), np.float32))
    maps = np.ascontiguousarray(maps.transpose(0, 3, 1, 2), np.float16)
    weights = torch.full((height * width,), 1 / (height * width))
    matcher = Matcher(shape=SHAPE, weights=tuple(weights.tolist()), bias=0)
    sides = torch.from_numpy(maps).float().flatten(2).split([queries, gallery])

    def plain() -> np.ndarray:
        correlation = torch.einsum("qci,gcj->qgij", *sides)
        return ((correlation.amax(3) + correlation.amax(2)) @ weights).numpy()

    def ours() -> np.ndarray:
        return qaconv_scores(matcher, maps[:queries], maps[queries:])

    np.testing.assert_allclose(ours(), plain(), atol=1e-5)
    fast, slow = (queries * gallery / median_seconds(call, 1) for call in (ours, plain))
    return {
        "Queries x gallery": f"{queries} x {gallery}",
        "SDK, pairs/s": f"{fast:,.0f}",
        "torch, pairs/s": f"{slow:,.0f}",
        "Ratio": f"{fast / slow:.1f}",
    }


def jaccard() -> str:
    """Drawn vectors with MCRN's size: people as centres, and more noise than signal."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((PICTURES, DIMENSION), np.float32)
    for rows in np.split(vectors, PEOPLE):
        rows[:] = unit(3 * rows + rng.standard_normal(DIMENSION, np.float32))
    began = time.process_time()
    distances = jaccard_distances(reciprocal_features(vectors, 30, 6))
    row = {
        "Vectors": f"{PICTURES:,} x {DIMENSION:,}",
        "Pairs under distance 1": f"{distances.nnz:,}",
        "Peak memory of the process": f"{peak_megabytes():,.0f} MB",
        "Processor time": f"{time.process_time() - began:.0f} s",
    }
    return f"{table([row])}\n\nMeasured on {hardware()}."


PARTS = {"jaccard": jaccard, "qaconv": qaconv}  # the peak of memory is read before torch loads

if __name__ == "__main__":
    for name in [name for name in PARTS if name in sys.argv] or PARTS:
        publish(f"{name}-cost", PARTS[name]())

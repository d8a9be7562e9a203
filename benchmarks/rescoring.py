"""What camera normalisation and re-ranking add: `python -m benchmarks.rescoring`."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

import numpy as np

from benchmarks.accuracy import SPLITS
from benchmarks.report import hardware, peak_megabytes, publish, table
from benchmarks.research_data import listed
from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.evaluation.ranking import score_ranking

QUERIES, K = 400, 100
WAYS = {
    "Cosine": (False, False),
    "With `camera=`": (True, False),
    "With `rerank=True`": (False, True),
}


def mean_ap(
    gallery: Gallery,
    queries: Sequence[Sample],
    entries: Sequence[Sample],
    vectors: np.ndarray,
    way: tuple[bool, bool],
) -> float:
    """The gallery's first K, and then the rest by cosine. Entry n is `entries[n - 1]`."""
    by_camera, rerank = way
    cameras = {sample.camera for sample in entries if sample.camera}
    where = Filter(cameras) if len(gallery) > len(entries) else None
    scores = vectors @ gallery.vectors(range(1, len(entries) + 1)).T
    for query, vector, row in zip(queries, vectors, scores, strict=True):
        camera = query.camera if by_camera else None
        [matches] = gallery.search(vector, K, camera=camera, where=where, rerank=rerank)
        row[[match.entry - 1 for match in matches]] = K + 2 - np.arange(len(matches))
    return score_ranking(scores.__getitem__, queries, entries).mean_ap


def split_row(reid: ReIdentifier, split: str) -> dict[str, str]:
    asked, entries = read_dataset(listed(split)).test_split()
    queries = [asked[at] for at in np.random.default_rng(0).permutation(len(asked))[:QUERIES]]
    # The queries' camera needs entries of its own, which a filter then keeps out of the results.
    cameras = {sample.camera for sample in entries}
    held = [*entries, *(sample for sample in asked if sample.camera not in cameras)]
    vectors, row = reid.embed([query.path for query in queries]), {"mAP": SPLITS[split]}
    with Gallery(None, reid.gallery.model) as gallery:
        gallery.add(None, reid.embed([s.path for s in held]), cameras=[s.camera for s in held])
        for title, way in WAYS.items():
            start = time.process_time()
            score = mean_ap(gallery, queries, entries, vectors, way)
            row[title] = (
                f"{score:.1f} ({1000 * (time.process_time() - start) / len(queries):.0f} ms)"
            )
    return row


def main() -> None:
    reid = ReIdentifier()
    rows = [
        split_row(reid, split)
        for split in SPLITS
        if split in sys.argv or not set(SPLITS) & set(sys.argv)
    ]
    peak = peak_megabytes()
    note = f"In brackets, processor time a query. The run peaked at {peak:.0f} MB, on {hardware()}."
    publish("rescoring", f"{table(rows)}\n\n{note}")


if __name__ == "__main__":
    main()

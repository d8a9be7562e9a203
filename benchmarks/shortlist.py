"""A QAConv model's shortlist against its exact search, through a gallery file."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.report import table
from benchmarks.research_data import MARKET
from reid_sdk import ReIdentifier
from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation.models import extract, similarity
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.gallery import NewEntry
from reid_sdk.matching.nearest import Similarity
from reid_sdk.model import ModelFile

QUERIES, K = 200, 100  # a larger k would lengthen the shortlist


def shortlist_against_exact(model: ModelFile) -> str:
    queries, gallery = read_dataset(MARKET).test_split()
    queries = [queries[at] for at in np.random.default_rng(0).permutation(len(queries))[:QUERIES]]

    def row(name: str, scores: Similarity, seconds: float | None = None) -> dict[str, str]:
        ranked = score_ranking(scores, queries, gallery)
        return {
            "Search": name,
            "Rank-1 / mAP": f"{ranked.rank1:.1f} / {ranked.mean_ap:.1f}",
            "Processor ms a query": f"{1000 * seconds / QUERIES:.1f}" if seconds else "",
        }

    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ReIdentifier(model, device="cpu", gallery=Path(folder, "gallery.db")) as reid,
    ):
        asked, held = (extract(reid.embedder, side) for side in (queries, gallery))
        assert held.maps is not None
        pairs = zip(held.vectors, held.maps, strict=True)
        entries = reid.gallery.write([NewEntry(v, kind="indexed", feature_map=m) for v, m in pairs])
        places = {entry: at for at, entry in enumerate(entries)}
        for name, exact in ((f"Shortlist, best {K}", False), (f"Exact, best {K}", True)):
            began = time.process_time()
            found = reid.gallery.search(asked.vectors, K, maps=asked.maps, exact=exact)
            seconds = time.process_time() - began
            scores = np.full((QUERIES, len(gallery)), -np.inf)
            for own, matches in zip(scores, found, strict=True):
                own[[places[match.entry] for match in matches]] = [match.score for match in matches]
            rows.append(row(name, scores.__getitem__, seconds))
    rows.append(row("Exact, whole ranking", similarity(model.manifest.matcher, asked, held)))
    rows.append(row("Pooled vectors alone, whole ranking", similarity(None, asked, held)))
    return table(rows)

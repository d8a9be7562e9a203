"""What confirming and rejecting matches adds: `python -m benchmarks.feedback`.

The first matches are marked by their true labels, and the rest are ranked again. Only queries with
a wrong match among the first, and a right one after them, are scored.
"""

from __future__ import annotations

from unittest.mock import patch

import numpy as np

from benchmarks.report import publish, table
from benchmarks.research_data import listed
from reid_sdk import Gallery, ReIdentifier
from reid_sdk.datasets import read_dataset
from reid_sdk.investigation import Inquiry, ranking

SPLITS = {"ward": "WARD", "viper": "VIPeR"}
MARKED, K = 10, 100
OTHER_WEIGHTS = (0.1, 0.5)


def split_row(reid: ReIdentifier, split: str) -> dict[str, object]:
    queries, entries = read_dataset(listed(split)).test_split()
    people = np.array([None, *(sample.person for sample in entries)])  # by entry ID
    precisions: dict[str, list[float]] = {}
    with Gallery(None, reid.gallery.model) as gallery:
        gallery.add(None, reid.embed([sample.path for sample in entries]))
        for query, vector in zip(queries, reid.embed([q.path for q in queries]), strict=True):
            first = [match.entry for match in Inquiry(gallery, vector).matches(MARKED)]
            right = [entry for entry in first if people[entry] == query.person]
            wrong = [entry for entry in first if entry not in right]
            left = np.sum(people == query.person) - len(right)
            if not (wrong and left):
                continue
            for title, confirmed, weight in [
                ("Hidden only", [], 0),
                ("Confirmed", right, 0),
                ("Rejected too", right, ranking.REPULSION),
                *((f"At weight {weight}", right, weight) for weight in OTHER_WEIGHTS),
            ]:
                with patch.object(ranking, "REPULSION", weight):
                    found = Inquiry(gallery, vector, confirmed=confirmed, rejected=wrong).matches(
                        K + MARKED
                    )
                rest = [match.entry for match in found if match.entry not in first][:K]
                ranks = 1 + np.flatnonzero(people[rest] == query.person)
                hits = 1 + np.arange(len(ranks))
                precisions.setdefault(title, []).append(np.sum(hits / ranks) / left)
    scores = {title: f"{100 * np.mean(values):.1f}" for title, values in precisions.items()}
    return {"mAP of the rest": SPLITS[split], "Queries": len(precisions["Confirmed"])} | scores


def main() -> None:
    with ReIdentifier() as reid:
        publish("feedback", table([split_row(reid, split) for split in SPLITS]))


if __name__ == "__main__":
    main()

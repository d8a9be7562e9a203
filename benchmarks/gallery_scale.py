"""A large gallery's speed and recall: `python -m benchmarks.gallery_scale [POSTGRES_URL]`.

It fills a SQLite file with a million entries or, given an empty database, that with 100,000.
"""

from __future__ import annotations

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.report import hardware, peak_megabytes, publish, table
from benchmarks.research_data import MARKET
from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.images import find_images
from reid_sdk.matching.nearest import unit

SIGHTINGS, QUERIES, K = 10, 100, 10
# Sighting n of everyone is from camera n.
FILTERS = {"no filter": None, "one camera in ten": Filter(cameras="0")}


def sightings(people: int) -> Iterator[np.ndarray]:
    """Made-up people, seen again and again. Each sums real embeddings, for their spread."""
    real = ReIdentifier().embed(list(find_images(MARKET / "bounding_box_train"))[::2])
    real, rng = real - real.mean(axis=0), np.random.default_rng(0)

    def blend() -> np.ndarray:
        return unit(sum(real[rng.integers(len(real), size=people)] for _ in range(3)))

    looks = blend()
    while True:
        yield unit(looks + 0.6 * blend())


def reopen_and_search(location: str, queries: np.ndarray) -> tuple[float, float, dict]:
    """In a new process: seconds to the first result, peak MB, and each filter's work."""
    start = time.perf_counter()
    gallery = Gallery(location)
    gallery.search(queries[0])
    reopened, results = time.perf_counter() - start, {}
    for title, where in FILTERS.items():
        times, found = [], []
        for query in queries:
            start = time.perf_counter()
            found.append({match.entry for match in gallery.search(query, K, where=where)[0]})
            times.append(time.perf_counter() - start)
        results[title] = np.median(times), found
    return reopened, peak_megabytes(), results


def measure(location: str, people: int) -> str:
    import faiss

    seen, filled = sightings(people), 0.0
    queries = next(seen)[:QUERIES]
    exact = {title: faiss.IndexFlatIP(queries.shape[1]) for title in FILTERS}
    with Gallery(location) as gallery:
        for camera, vectors in zip(range(SIGHTINGS), seen, strict=False):
            start = time.perf_counter()
            gallery.add(map(str, range(people)), vectors, cameras=str(camera))
            filled += time.perf_counter() - start
            for title, where in FILTERS.items():
                if where is None or camera == 0:
                    exact[title].add(vectors)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            reopened, peak, results = pool.submit(reopen_and_search, location, queries).result()
        start = time.perf_counter()
        gallery.forget("0")
        forgot = time.perf_counter() - start

    rows = []
    for title, (seconds, found) in results.items():
        start = time.perf_counter()
        truths = [set(1 + exact[title].search(query[None], K)[1][0]) for query in queries]
        theirs = (time.perf_counter() - start) / QUERIES
        recall = np.mean([len(a & b) / K for a, b in zip(found, truths, strict=True)])
        rows.append(
            {
                f"{people * SIGHTINGS:,} entries": title,
                "One query": f"{1000 * seconds:.1f} ms",
                "faiss, exact, on those that pass": f"{1000 * theirs:.1f} ms",
                "Recall at 10": f"{recall:.3f}",
            }
        )
    return (
        f"{table(rows)}\n\nFilled in {filled:.0f} s. A new process had its first result in "
        f"{reopened:.1f} s, and peaked at {peak:.0f} MB. Forgetting someone took {forgot:.1f} s. "
        f"Measured on {hardware()}."
    )


if __name__ == "__main__":
    if urls := [argument for argument in sys.argv[1:] if "://" in argument]:
        publish("postgres-scale", measure(urls[0], 10_000))
    else:
        with tempfile.TemporaryDirectory() as folder:
            publish("sqlite-scale", measure(str(Path(folder, "million.db")), 100_000))

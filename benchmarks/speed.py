"""The bundled model beside the two fastest peers, in one run: `python -m benchmarks.speed`."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.peers import FASTEST, Peer
from benchmarks.report import hardware, publish, table
from benchmarks.research_data import MARKET
from reid_sdk import ReIdentifier
from reid_sdk.evaluation.timing import drawn_frame, median_seconds
from reid_sdk.images import find_images

ROUNDS, FILES = 6, 1024
PEER_SETTINGS = ((1, "LATENCY"), (1, "THROUGHPUT"), (4, "THROUGHPUT"))  # batch, hint
FIRST_EMBEDDING = """
import sys
from benchmarks.report import peak_megabytes
from reid_sdk import ReIdentifier
ReIdentifier().embed(sys.argv[1])
print(peak_megabytes(), flush=True)
"""


def compare(title: str, crops: int, jobs: dict[str, list[Callable[[], object]]]) -> dict[str, str]:
    """Rounds alternate between models. Each one's best round, in its best setting, counts."""
    rates = dict.fromkeys(jobs, 0.0)
    for _ in range(ROUNDS):
        for name, calls in jobs.items():
            rates[name] = max(rates[name], *(crops / median_seconds(call, 0.2) for call in calls))
    ratio = rates["reid-sdk"] / max(rates[name] for name in FASTEST)
    return (
        {"Crops/s": title} | {n: f"{r:,.0f}" for n, r in rates.items()} | {"Ratio": f"{ratio:.1f}"}
    )


def first_embedding(picture: str) -> tuple[float, float]:
    """Seconds from the start of Python, and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", FIRST_EMBEDDING, picture], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout
        megabytes = float(child.stdout.readline())
        return time.perf_counter() - start, megabytes


def main() -> None:
    files = list(find_images(MARKET / "query"))[:FILES]
    frame, boxes = drawn_frame(50)
    models = {"reid-sdk": [ReIdentifier()]} | {
        name: [Peer(name, *settings) for settings in PEER_SETTINGS] for name in FASTEST
    }
    jobs = {name: [partial(ways[-1].embed, files)] for name, ways in models.items()}
    rows = [compare("JPEG files", FILES, jobs)]
    for count in (1, 10, 50):
        jobs = {
            name: [partial(way.embed_boxes, frame, boxes[:count]) for way in ways]
            for name, ways in models.items()
        }
        rows.append(compare(f"1080p frame, {count} box{'es' * (count > 1)}", count, jobs))
    seconds, megabytes = sorted(first_embedding(str(files[0])) for _ in range(5))[2]
    start = (
        f"From the start of Python to the first embedding: {seconds:.2f} s and {megabytes:.0f} MB."
    )
    publish("speed", f"{table(rows)}\n\n{start} Measured on {hardware()}.")


if __name__ == "__main__":
    main()

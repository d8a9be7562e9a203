"""`reid serve` beside the library and a bare handler: `python -m benchmarks.server`."""

from __future__ import annotations

import statistics

from benchmarks.load import Outcome, apply_load, market_crops, requests_of
from benchmarks.report import hardware, publish, table
from benchmarks.server_process import ServerProcess
from reid_sdk import ReIdentifier
from reid_sdk.evaluation.timing import median_seconds

ROUNDS, SECONDS, CROPS = 3, 1.0, 1024
LOADS = ((32, 4), (1, 32))  # crops a request, clients


def main() -> None:
    crops, library = market_crops(CROPS), []
    with (
        ServerProcess() as ours,
        ServerProcess(module="benchmarks.bare_server") as bare,
        ReIdentifier() as reid,
    ):
        targets = {
            "reid serve, JSON": (ours.port, "/v1/embed", "*/*"),
            "reid serve, float32": (ours.port, "/v1/embed", "application/octet-stream"),
            "Bare `def` handler": (bare.port, "/def", "*/*"),
            "Bare `async def` handler": (bare.port, "/async", "*/*"),
        }
        runs: dict[tuple[int, int, str], list[Outcome]] = {
            (*load, name): [] for load in LOADS for name in targets
        }
        for round_ in range(ROUNDS + 1):  # rounds alternate, and the first only warms up
            library.append(CROPS / median_seconds(lambda: reid.embed(crops), 0))
            for (each, clients, name), outcomes in runs.items():
                port, path, accept = targets[name]
                requests = requests_of(crops, each, path, accept)
                outcomes.append(apply_load(port, requests, clients, SECONDS if round_ else 0.15))
                assert set(outcomes[-1].statuses) == {"200"}, outcomes[-1].statuses
    alone = statistics.median(library[1:])
    middle = {k: sorted(v[1:], key=lambda o: o.rate)[ROUNDS // 2] for k, v in runs.items()}
    rows = []
    for (each, clients, name), outcome in middle.items():
        best_bare = max(middle[each, clients, n].rate for n in targets if n.startswith("Bare"))
        rows.append(
            {
                "Load": f"{each} crop{'s' * (each > 1)} a request, {clients} clients",
                "Server": name,
                "Crops/s": f"{each * outcome.rate:,.0f}",
                "Of the library": f"{each * outcome.rate / alone:.0%}",
                "Against the better bare one": f"{outcome.rate / best_bare:.2f}",
                "p50 ms": f"{outcome.milliseconds(50):.1f}",
                "p99 ms": f"{outcome.milliseconds(99):.1f}",
            }
        )
    note = f"The library alone, on {CROPS:,} of the same JPEGs in one call: {alone:,.0f} crops/s."
    publish("server-speed", f"{table(rows)}\n\n{note} Measured on {hardware()}.")


if __name__ == "__main__":
    main()

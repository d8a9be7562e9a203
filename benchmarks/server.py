"""`reid serve` beside the library and a bare handler: `python -m benchmarks.server`."""

from __future__ import annotations

import statistics
from functools import partial

from benchmarks.load import Outcome, apply_load, httpx_load, market_crops, requests_of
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

        def raw(
            port: int, path: str, accept: str, each: int, clients: int, seconds: float
        ) -> Outcome:
            return apply_load(port, requests_of(crops, each, path, accept), clients, seconds)

        targets = {
            "float32": partial(raw, ours.port, "/v1/embed", "application/octet-stream"),
            "JSON": partial(raw, ours.port, "/v1/embed", "*/*"),
            "JSON, from httpx": partial(httpx_load, ours.url, crops),
            "Bare `def`": partial(raw, bare.port, "/def", "*/*"),
            "Bare `async def`": partial(raw, bare.port, "/async", "*/*"),
        }
        runs: dict[tuple[int, int, str], list[Outcome]] = {
            (*load, name): [] for load in LOADS for name in targets
        }
        for round_ in range(ROUNDS + 1):  # rounds alternate, and the first only warms up
            library.append(CROPS / median_seconds(lambda: reid.embed(crops), 0))
            for (each, clients, name), outcomes in runs.items():
                outcomes.append(targets[name](each, clients, SECONDS if round_ else 0.15))
                assert set(outcomes[-1].statuses) == {"200"}, outcomes[-1].statuses
    alone = statistics.median(library[1:])
    rows = {name: {"Crops/s (of the library), p50/p99 ms": name} for name in targets}
    for (each, clients, name), outcomes in runs.items():
        middle = sorted(outcomes[1:], key=lambda outcome: outcome.rate)[ROUNDS // 2]
        rate, times = each * middle.rate, (f"{middle.milliseconds(p):.0f}" for p in (50, 99))
        load = f"{each} crop{'s' * (each > 1)}, {clients} clients"
        rows[name][load] = f"{rate:,.0f} ({rate / alone:.0%}), {'/'.join(times)}"
    note = f"The library alone: {alone:,.0f} crops/s. Measured on {hardware()}."
    publish("server-speed", f"{table([*rows.values()])}\n\n{note}")


if __name__ == "__main__":
    main()

"""Ten times what the server can hold, for a minute: `python -m benchmarks.server_overload`."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor, wait

import psutil

from benchmarks.load import apply_load, market_crops, requests_of
from benchmarks.report import hardware, publish, table
from benchmarks.server_process import ServerProcess

EACH, FACTOR, SECONDS, CALM_SECONDS = 32, 10, 60, 4
CONNECTIONS = 640  # twenty times the requests that the queue holds


def main() -> None:
    requests, rows = requests_of(market_crops(1024), EACH, "/v1/embed"), []
    with ServerProcess() as server, ThreadPoolExecutor(1) as pool:
        process = psutil.Process(server.process.pid)

        def phase(name: str, clients: int, seconds: float, rate: float | None = None) -> float:
            job, memory = pool.submit(apply_load, server.port, requests, clients, seconds, rate), []
            while wait([job], 0.1).not_done:
                memory.append(process.memory_info().rss / 1e6)
            outcome, half = job.result(), len(memory) // 2
            served, refused = outcome.statuses["200"], outcome.statuses["503"]
            rows.append(
                {
                    "Phase": name,
                    "Sent/s": f"{outcome.statuses.total() / outcome.seconds:,.0f}",
                    "Served/s": f"{outcome.rate:,.0f}",
                    "503 with Retry-After": f"{refused:,}",
                    "Anything else": outcome.statuses.total() - served - refused,
                    "p99 ms, served": f"{outcome.milliseconds(99):,.0f}",
                    "Peak MB, each half": f"{max(memory[:half]):.0f}, {max(memory[half:]):.0f}",
                }
            )
            return outcome.rate

        apply_load(server.port, requests, 4, 0.5)
        capacity = phase("Before", 4, CALM_SECONDS)
        phase(f"{FACTOR} times that, for {SECONDS} s", CONNECTIONS, SECONDS, FACTOR * capacity)
        phase("Straight after", 4, CALM_SECONDS)
    cores = len(psutil.Process().cpu_affinity() or ())
    note = f"Requests of {EACH} crops. Server and load shared {cores} of the {hardware()}."
    publish("server-overload", f"{table(rows)}\n\n{note}")


if __name__ == "__main__":
    main()

"""Load for a server on loopback. It shares the server's cores, so it sends ready-made bytes."""

from __future__ import annotations

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import httpx
import numpy as np
import uvloop

from benchmarks.research_data import MARKET
from reid_sdk.images import find_images

LENGTH = re.compile(rb"content-length: (\d+)")
PATIENCE = 60  # seconds for the last answers


@dataclass
class Outcome:
    seconds: float = 0
    statuses: Counter[str] = field(default_factory=Counter)
    latencies: dict[str, list[float]] = field(default_factory=dict)  # by status

    @property
    def rate(self) -> float:
        """Successful requests a second."""
        return self.statuses["200"] / self.seconds

    def milliseconds(self, percentile: float, status: str = "200") -> float:
        return 1000 * float(np.percentile(self.latencies[status], percentile))


def market_crops(count: int) -> list[bytes]:
    return [path.read_bytes() for path in islice(find_images(MARKET / "query"), count)]


def requests_of(crops: Sequence[bytes], each: int, path: str, accept: str = "*/*") -> list[bytes]:
    made = []
    for start in range(0, len(crops), each):
        files = [("images", (f"{at}.jpg", crops[at])) for at in range(start, start + each)]
        request = httpx.Request("POST", "http://127.0.0.1", files=files, headers={"Accept": accept})
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        made.append(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + request.read())
    return made


def httpx_load(
    url: str, crops: Sequence[bytes], each: int, clients: int, seconds: float
) -> Outcome:
    """As a user's program asks: it also pays for encoding each request and parsing its JSON."""
    outcome, files = Outcome(latencies={"200": []}), [("images", ("a.jpg", c)) for c in crops]
    supply = cycle([files[at : at + each] for at in range(0, len(files), each)])

    def ask(_: int) -> None:
        while (sent := time.perf_counter()) < start + seconds:
            http.post("/v1/embed", files=next(supply)).raise_for_status().json()
            outcome.latencies["200"].append(time.perf_counter() - sent)

    with httpx.Client(base_url=url, trust_env=False) as http, ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        list(pool.map(ask, range(clients)))
        outcome.seconds = time.perf_counter() - start
    outcome.statuses["200"] = len(outcome.latencies["200"])
    return outcome


class _Connection(asyncio.Protocol):
    def __init__(self, outcome: Outcome, on_free: Callable[[_Connection], object]) -> None:
        self._outcome, self._on_free = outcome, on_free
        self.busy, self._status, self._left, self._sent = False, "", 0, 0.0

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def send(self, request: bytes) -> None:
        self.busy, self._status, self._sent = True, "", time.perf_counter()
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        if not self._status:  # on loopback, a head comes in one piece
            head = data[: data.index(b"\r\n\r\n") + 4]
            self._status, self._left = head[9:12].decode(), len(head) + int(LENGTH.findall(head)[0])
            if self._status == "503" and b"retry-after:" not in head:
                self._status = "503 without Retry-After"
        self._left -= len(data)
        if not self._left:
            self._record(self._status)
            self._on_free(self)

    def connection_lost(self, error: Exception | None) -> None:
        if self.busy:
            self._record("dropped")

    def _record(self, status: str) -> None:
        self.busy = False
        self._outcome.statuses[status] += 1
        self._outcome.latencies.setdefault(status, []).append(time.perf_counter() - self._sent)


def apply_load(
    port: int, requests: Sequence[bytes], clients: int, seconds: float, rate: float | None = None
) -> Outcome:
    """Each client asks again when answered, or with `rate`, requests go out on a fixed schedule."""
    outcome, supply = Outcome(), cycle(requests)
    idle: deque[_Connection] = deque()

    def on_free(connection: _Connection) -> None:
        if rate is None and time.perf_counter() < end:
            connection.send(next(supply))
        else:
            idle.append(connection)

    async def run() -> None:
        nonlocal end
        connect = asyncio.get_running_loop().create_connection
        connections = [
            (await connect(lambda: _Connection(outcome, on_free), "127.0.0.1", port))[1]
            for _ in range(clients)
        ]
        start, sent = time.perf_counter(), 0
        end = start + seconds
        for connection in connections:
            on_free(connection)
        while (now := time.perf_counter()) < end:
            while rate and idle and sent < rate * (now - start):
                idle.popleft().send(next(supply))
                sent += 1
            await asyncio.sleep(0.002 if rate else end - now)
        while any(c.busy for c in connections) and time.perf_counter() < end + PATIENCE:
            await asyncio.sleep(0.001)
        outcome.seconds = time.perf_counter() - start
        for connection in connections:
            connection.transport.close()
        await asyncio.sleep(0.01)

    end = 0.0
    uvloop.run(run())
    return outcome

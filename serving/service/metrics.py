"""Prometheus metrics. No label holds anything that a client wrote."""

from __future__ import annotations

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "reid_requests", "Answers sent.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "reid_request_seconds",
            "Time to a successful answer.",
            ["route"],
            buckets=SECONDS,
            registry=registry,
        )
        self.batches = Histogram(
            "reid_batch_pictures",
            "Pictures in each pass of the model.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )

    def watch(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(name, description, registry=self.registry).set_function(read)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        if status < 400:
            self.seconds.labels(route).observe(seconds)

"""Timing a call or a command."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class Times(NamedTuple):
    """In seconds, and None where the interface lacks the feature."""

    python: float | None = None
    command: float | None = None
    http: float | None = None


def once(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = perf_counter()
    call(*arguments, **options)
    return perf_counter() - start


def usual(call: Callable[..., object], *arguments: object, **options: object) -> float:
    """The median of five calls, or one call if it is long enough to speak for itself."""
    if (first := once(call, *arguments, **options)) > 0.5:
        return first
    return statistics.median(
        once(call, *arguments, **options) for _ in range(1 + 4 * (first < 0.1))
    )


def command(*arguments: object, module: str = "reid_sdk.cli") -> float:
    words = [sys.executable, "-m", module, *map(str, arguments)]
    return once(subprocess.run, words, check=True, capture_output=True)

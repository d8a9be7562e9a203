"""A period cut into minutes, hours or days of one time zone, and how many were seen in each."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal

from reid_sdk.errors import ReidError

Every = Literal["minute", "hour", "day"]
type Stay = tuple[float, float]  # from and to, in Unix seconds

SECONDS: dict[Every, int] = {"minute": 60, "hour": 3600, "day": 86400}
READABLE, MOST = 180, 50_000  # intervals


@dataclass(frozen=True, slots=True)
class Interval:
    start: datetime
    people: int  # different people in view during it


def readable_step(seconds: float) -> Every:
    return next((name for name, step in SECONDS.items() if seconds <= READABLE * step), "day")


def count_intervals(
    people: Iterable[Sequence[Stay]], period: Stay, every: Every, zone: tzinfo
) -> list[Interval]:
    starts, counts = _starts(period, every, zone), Counter[int]()
    for stays in people:
        seen: set[int] = set()
        for began, ended in stays:
            first = bisect_right(starts, began) - 1
            seen.update(range(first, max(first + 1, bisect_left(starts, ended))))
        counts.update(seen)
    if not counts[len(starts) - 1]:  # the last stay ends just as that interval begins
        starts.pop()
    return [Interval(datetime.fromtimestamp(s, zone), counts[at]) for at, s in enumerate(starts)]


def _starts(period: Stay, every: Every, zone: tzinfo) -> list[float]:
    began, ended = period
    if (ended - began) / SECONDS[every] > MOST:
        raise ReidError(f"the period has over {MOST:,} {every}s: shorten it, or count by the day")
    start = datetime.fromtimestamp(began, zone).replace(second=0, microsecond=0)
    start = start if every == "minute" else start.replace(minute=0)
    start = start.replace(hour=0, fold=0) if every == "day" else start
    starts = [start.timestamp()]
    while True:
        if every == "day":  # by the calendar, since some days have 23 or 25 hours
            following = (start + timedelta(days=len(starts))).timestamp()
        else:
            following = starts[-1] + SECONDS[every]
        if following > ended:
            return starts
        starts.append(following)

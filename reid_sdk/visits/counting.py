"""From a gallery's indexed appearances to its visitors."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import pairwise
from statistics import median

from reid_sdk.errors import GalleryError, ReidError
from reid_sdk.gallery import Filter, Gallery, checks
from reid_sdk.gallery.records import SAME_APPEARANCE, Span, Time
from reid_sdk.io.zones import zone_named
from reid_sdk.visits.intervals import SECONDS, Every, Interval, Stay, count_intervals, readable_step

VISIT_GAP = 1800.0  # seconds out of every camera's sight, after which a return is another visit
TRACKED = "Tracking keeps only a few moments of each person, and not how long they stayed"
INDEX = "Visits are counted from recordings: add them with reid index"


@dataclass(frozen=True, slots=True)
class Visitor:
    person: int
    name: str | None
    first: datetime | None  # None if only recordings of unknown start show them
    last: datetime | None
    seconds: float  # in view; cameras that saw them at once count once
    cameras: list[str]  # in the order that they reached them
    visits: int


@dataclass(frozen=True, slots=True)
class Move:
    origin: str
    destination: str
    people: int
    moves: int


@dataclass(frozen=True)
class Visits:
    people: list[Visitor]  # in order of arrival
    visitors: int
    median_seconds: float | None
    zone: str
    every: Every
    intervals: list[Interval]
    moves: list[Move]
    notes: list[str]  # on what could not be counted


def count_visits(
    gallery: Gallery,
    since: Time | None = None,
    until: Time | None = None,
    *,
    cameras: str | Collection[str] | None = None,
    zone: str | tzinfo | None = None,
    every: Every | None = None,
    min_seconds: float = 0,
) -> Visits:
    """Count the part of each appearance that lies in the period. Times are in `zone`, or UTC.

    People who are in view for under `min_seconds` of it are left out.
    """
    start, end, zone = checks.seconds(since), checks.seconds(until), zone_named(zone)
    low, high = start or 0.0, math.inf if end is None else end
    if low >= high:
        raise ReidError("the period ends before it starts")
    if not min_seconds >= 0:
        raise ReidError(f"the least time in view is a number of seconds, not {min_seconds}")
    if every not in (None, *SECONDS):
        raise ReidError(f"count by the {', '.join(SECONDS)}, not by {every!r}")
    where = Filter(cameras, start, end, kinds=["indexed"])
    spans = gallery.spans(where)
    timed, untimed = defaultdict[int, list[Span]](list), defaultdict[int, list[Span]](list)
    for span in sorted(spans, key=lambda one: one.began):
        if span.person and span.timed:
            inside = low <= span.began and span.ended <= high
            cut = span if inside else _clipped(span, low, high)
            timed[span.person].append(cut)
        elif span.person:
            untimed[span.person].append(span)
    stays = {person: _union(own) for person, own in timed.items()}
    people = [
        _visitor(timed.get(person, []), stays.get(person, []), untimed.get(person, []), zone)
        for person in {**timed, **untimed}
    ]
    for brief in (one.person for one in people if one.seconds < min_seconds):
        timed.pop(brief, None)
        stays.pop(brief, None)
    people = [one for one in people if one.seconds >= min_seconds]
    period = _extent(stays.values())
    every = every or readable_step(period[1] - period[0] if period else 0)
    return Visits(
        people,
        len(people),
        round(median(one.seconds for one in people), 3) if people else None,
        str(zone),
        every,
        count_intervals(stays.values(), period, every, zone) if period else [],
        _moves(timed.values()),
        list(_notes(gallery, where, spans)),
    )


def _clipped(span: Span, low: float, high: float) -> Span:
    return span._replace(began=max(low, span.began), ended=min(high, span.ended))


def _extent(people: Collection[Sequence[Stay]]) -> Stay | None:
    if not people:
        return None
    return min(own[0][0] for own in people), max(own[-1][1] for own in people)


def _union(spans: Iterable[Span]) -> list[Stay]:
    """`spans` are on one clock, in order of their beginnings."""
    stays: list[Stay] = []
    for span in spans:
        if stays and span.began <= stays[-1][1]:
            stays[-1] = stays[-1][0], max(stays[-1][1], span.ended)
        else:
            stays.append((span.began, span.ended))
    return stays


def _visitor(timed: list[Span], stays: list[Stay], untimed: list[Span], zone: tzinfo) -> Visitor:
    """A recording of unknown start has a clock of its own, so its seconds are added."""
    files = defaultdict[str | None, list[Span]](list)
    for span in untimed:
        files[span.source].append(span)
    clocks = [stays, *map(_union, files.values())]
    returns = sum(b[0] - a[1] > VISIT_GAP for clock in clocks for a, b in pairwise(clock))
    spans = timed + untimed
    return Visitor(
        spans[0].person or 0,
        spans[0].name,
        datetime.fromtimestamp(stays[0][0], zone) if stays else None,
        datetime.fromtimestamp(stays[-1][1], zone) if stays else None,
        round(sum(ended - began for clock in clocks for began, ended in clock), 3),
        list(dict.fromkeys(span.camera for span in spans if span.camera)),
        1 + returns,
    )


def _rejoined(spans: list[Span]) -> list[Span]:
    """A save, or the end of a file, splits the appearance of someone who stays in view."""
    joined, latest = list[Span](), dict[str | None, int]()  # by camera, a place in `joined`
    for span in spans:
        at = latest.get(span.camera)
        if at is not None and span.began - joined[at].ended <= SAME_APPEARANCE:
            joined[at] = joined[at]._replace(ended=max(joined[at].ended, span.ended))
        else:
            latest[span.camera] = len(joined)
            joined.append(span)
    return joined


def _moves(people: Iterable[list[Span]]) -> list[Move]:
    """Where views overlap, a move is to a camera that keeps someone whom the last one loses."""
    moves, movers = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for spans in map(_rejoined, people):
        own, latest = [], spans[0]
        for span in spans[1:]:
            if span.ended > latest.ended:
                same_visit = span.began - latest.ended <= VISIT_GAP
                if same_visit and latest.camera and span.camera and latest.camera != span.camera:
                    own.append((latest.camera, span.camera))
                latest = span
        if own:
            moves.update(own)
            movers.update(set(own))
    found = (Move(*pair, movers[pair], count) for pair, count in sorted(moves.items()))
    return sorted(found, key=lambda move: -move.people)


def _notes(gallery: Gallery, where: Filter, spans: Sequence[Span]) -> Iterator[str]:
    """What a reader would otherwise take for part of the count."""
    tracked = gallery.entries(replace(where, kinds=["tracked"]), limit=1)
    if not spans and not gallery.spans(Filter(kinds=["indexed"]), limit=1):
        if gallery.entries(Filter(kinds=["tracked"]), limit=1):
            raise GalleryError(f"this gallery's people were tracked. {TRACKED}. {INDEX}")
        yield f"This gallery has no appearances from video. {INDEX}."
    if tracked:
        yield f"Tracked people are left out. {TRACKED}."
    if where.cameras is not None:
        for name in sorted({*checks.choices(where.cameras, "camera")} - {*gallery.cameras()}):
            yield f"This gallery has no camera named {name!r}."
    if nobodies := sum(not span.person for span in spans):
        yield (
            f"Appearances that belong to nobody are left out: {nobodies:,}. They are too brief or "
            "too still to be a person, or were indexed before people were told apart."
        )
    if gallery.spans(Filter(where.cameras, kinds=["indexed"]), timed=False, limit=1):
        effect = (
            "They have no times or moves, and someone whom two of them show at once counts twice "
            "in seconds"
            if where.since is None and where.until is None
            else "They lie in no period, and are left out"
        )
        yield f"Some recordings' starts are unknown. {effect}. Give them with --recordings."

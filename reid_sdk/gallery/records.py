"""What goes into a gallery, and what comes out."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

SAME_APPEARANCE = 3.0  # seconds out of a camera's sight, within which an appearance carries on

Box = tuple[float, float, float, float]  # x1, y1, x2, y2
type Time = datetime | float  # an aware datetime, or Unix seconds
type Who = str | int  # a name, or a person's ID
Kind = Literal["enrolled", "indexed", "tracked"]
Reason = Literal[
    "low score", "someone else is nearer", "poor query", "poor entry", "not calibrated"
]


@dataclass(slots=True)
class NewEntry:
    """One picture or appearance to store. A name that is not held yet makes a new person."""

    vector: np.ndarray
    who: Who | None = None
    kind: Kind = "enrolled"
    camera: str | None = None
    time: Time | None = None
    source: str | None = None
    offset: float | None = None  # seconds into a video
    box: Box | None = None
    thumbnail: bytes | None = None  # JPEG
    crop: bytes | None = None  # PNG at the model's size, for re-embedding
    feature_map: np.ndarray | None = None  # the second output of a QAConv model
    added: Time | None = None  # now, unless it was first added to another gallery
    keep: float | None = None  # seconds after `added` from which it counts as expired
    _: KW_ONLY
    first: float | None = None  # an appearance's span, on the scale of `offset`
    last: float | None = None
    crops: int = 1  # how many the vector pools
    quality: float | None = None  # their mean weight, from 0 to 1
    agreement: float | None = None  # the length of the weighted mean of their unit vectors
    path: np.ndarray | None = None  # (N, 5): offset, x1, y1, x2, y2
    pooled: np.ndarray | None = None  # (M, 6): each pooled crop's offset, box and weight
    digest: str | None = None  # of a picture's pixels at the model's size
    views: np.ndarray | None = None  # (K, D): the mean of each second's crops
    tracklets: bytes | None = None  # packed, for indexing to decide its person again


class Group(NamedTuple):
    """The appearances that indexing takes to be one person's: a new one's, if `person` is None."""

    person: int | None
    new: Sequence[NewEntry]
    moved: Collection[int]  # entries that were someone else's


@dataclass(frozen=True, slots=True)
class Entry:
    """One stored picture or appearance. `time` is the capture time of `offset`, in UTC."""

    entry: int
    person: int | None
    name: str | None
    kind: Kind
    camera: str | None
    time: datetime | None
    source: str | None
    offset: float | None
    box: Box | None
    added: datetime
    _: KW_ONLY
    first: float | None = None
    last: float | None = None
    crops: int = 1
    quality: float | None = None
    agreement: float | None = None

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        """When it began and ended, in capture time. A picture does both at once."""
        if self.time is None:
            return None
        if self.offset is None or self.first is None or self.last is None:
            return self.time, self.time
        return (
            self.time + timedelta(seconds=self.first - self.offset),
            self.time + timedelta(seconds=self.last - self.offset),
        )


@dataclass(frozen=True, slots=True)
class Match(Entry):
    """An entry that a search found. `confident` says that a stranger would rarely score so well."""

    score: float
    confident: bool
    _: KW_ONLY
    needed: float | None = None  # the score at which it would be, if any would do
    reason: Reason | None = None  # why it is not


class Span(NamedTuple):
    """Who an appearance shows, where and when: as little of it as counting needs."""

    person: int | None
    name: str | None
    camera: str | None
    source: str | None
    timed: bool  # whether the next two are Unix seconds, and not offsets into `source`
    began: float
    ended: float


@dataclass(frozen=True, slots=True)
class Person:
    person: int
    name: str | None
    entries: int
    last_added: datetime | None


@dataclass(frozen=True)
class Filter:
    """Keeps the entries that meet every condition given. An unknown time meets none on time."""

    cameras: str | Collection[str] | None = None
    since: Time | None = None  # capture time, inclusive; any part of a span counts
    until: Time | None = None  # exclusive
    added_since: Time | None = None
    added_until: Time | None = None
    people: Collection[int] | None = None
    kinds: Collection[Kind] | None = None
    named: bool | None = None
    source: str | None = None
    expires_until: Time | None = None  # only entries that were given a `keep`


class Source(NamedTuple):
    """An indexed file as it was when it was read."""

    path: str
    size: int
    modified: int  # nanoseconds
    position: float | None = None  # where a video resumes; None once the file is done
    settings: str | None = None  # what a recording was indexed with; None matches any
    fingerprint: str | None = None  # of its content
    frame_rate: float | None = None  # if it was read at one that the user gave

    def is_file(self, other: Source) -> bool:
        """Whether both have the same content. Without fingerprints, size and date must show it."""
        if self.fingerprint and other.fingerprint:
            return self.fingerprint == other.fingerprint
        return (self.size, self.modified) == (other.size, other.modified)

    def has_settings(self, other: Source) -> bool:
        return None in (self.settings, other.settings) or self.settings == other.settings


@dataclass(frozen=True)
class Erasure:
    entries: int
    people: int
    sources: list[str]  # files that would bring the person back, if they were indexed again

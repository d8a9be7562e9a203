"""What goes into a gallery, and what comes out."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

Box: TypeAlias = tuple[float, float, float, float]  # x1, y1, x2, y2
Time: TypeAlias = "datetime | float"  # an aware datetime, or Unix seconds
Who: TypeAlias = "str | int"  # a name, or a person's ID
Kind: TypeAlias = Literal["enrolled", "indexed", "tracked"]


@dataclass(slots=True)
class NewEntry:
    """One picture to store. A name that the gallery does not hold makes a new person."""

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


@dataclass(frozen=True, slots=True)
class Entry:
    """One stored picture. Times are in UTC."""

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


@dataclass(frozen=True, slots=True)
class Match(Entry):
    """An entry that a search found. `confident` says that a stranger would rarely score so well."""

    score: float
    confident: bool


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
    since: Time | None = None  # capture time, inclusive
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


@dataclass(frozen=True)
class Erasure:
    entries: int
    people: int
    sources: list[str]  # files that would bring the person back, if they were indexed again

"""Turning what users pass into what a gallery stores."""

from __future__ import annotations

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import repeat
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AwareDatetime, BeforeValidator, TypeAdapter, ValidationError

from reid_sdk.errors import GalleryError
from reid_sdk.gallery.records import Kind, NewEntry, Time
from reid_sdk.io.labels import tidy
from reid_sdk.io.zones import LOCAL, local_time, zone_named

KINDS = get_args(Kind)
MAX_LABEL = 256
LAST_SECOND = 253_402_214_400  # the end of the year 9999


def label(text: object, what: str) -> str:
    """A name or camera, spelt the same however its accents and spaces were typed."""
    if not isinstance(text, str):
        raise GalleryError(f"a {what} must be text, not {type(text).__name__}")
    clean = tidy(text)
    if not 0 < len(clean) <= MAX_LABEL:
        raise GalleryError(f"a {what} must have 1 to {MAX_LABEL} characters")
    if not clean.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs") for c in clean):
        raise GalleryError(f"a {what} cannot hold control characters")
    return clean


def camera(text: object) -> str | None:
    return None if text is None else label(text, "camera")


def kind(text: str) -> str:
    if text not in KINDS:
        raise GalleryError(f"the kinds are {', '.join(KINDS)}")
    return text


def seconds(time: Time | None) -> float | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        if time.utcoffset() is None:
            raise GalleryError(f"{time} has no time zone: give an aware datetime or Unix seconds")
        time = time.timestamp()
    if not isinstance(time, numbers.Real) or not 0 <= time < LAST_SECOND:
        raise GalleryError(f"{time!r} is not an aware datetime or Unix seconds, from 1970 to 9999")
    return float(time)


def _not_a_bare_date(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"(19|20)(\d{2}|\d{4}|\d{6}|\d{10}|\d{12})", value):
        raise ValueError("this looks like a date, and would be read as Unix time; add its zone")
    return value


# A time as someone types it: with its zone, or as Unix seconds.
TypedTime = Annotated[AwareDatetime, BeforeValidator(_not_a_bare_date)]


def time_in(text: str | None, zone: str | None) -> datetime | None:
    """A `TypedTime` or, if a zone is named, a date or a time there."""
    if text is None:
        return None
    if zone is not None and LOCAL.fullmatch(text.strip()):
        return local_time(text.strip(), zone_named(zone))
    try:
        return TypeAdapter(TypedTime).validate_python(text.strip())
    except ValidationError as error:
        raise GalleryError(
            f"{text!r}: give a time with its offset, as in 2026-05-04T08:30+02:00, or name a "
            "zone and give a date or a time there, as in 2026-05-04"
        ) from error


def moment(unix_seconds: float) -> datetime:
    return datetime.fromtimestamp(unix_seconds, UTC)


def ids(values: Any, what: str) -> list[int]:
    """One ID, or several."""
    listed = _listed(values)
    for value in listed:
        is_whole = isinstance(value, (int, np.integer)) and not isinstance(value, bool)
        if not is_whole or not 0 <= value < 2**63:
            raise GalleryError(f"{value!r} is not the ID of {what}")
    return [int(value) for value in listed]


def choices(values: Any, column: str) -> list[Any]:
    """The one or several values that a filter allows in a column."""
    if column == "person":
        return ids(values, "a person")
    labels = [label(value, column) for value in _listed(values)]
    return [*map(kind, labels)] if column == "kind" else labels


def _listed(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, (str, bytes))
    return list(values) if several else [values]


def one_each(values: Any, count: int, what: str) -> Iterable[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return repeat(values)
    if len(listed := list(values)) != count:
        raise GalleryError(f"{len(listed)} {what} for {count} embeddings")
    return listed


def count(value: object, what: str, limit: int) -> int:
    if not isinstance(value, (int, np.integer)) or not 1 <= value <= limit:
        raise GalleryError(f"{what} must be a whole number from 1 to {limit:,}, not {value!r}")
    return int(value)


def unit_rows(embeddings: ArrayLike, dimension: int) -> np.ndarray:
    """Return (N, D) float32 at unit length. Zero rows stay zero, and unit rows keep their bits."""
    try:
        rows = np.array(embeddings, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise GalleryError(f"embeddings must be rows of {dimension} numbers") from error
    if rows.shape in ((0,), (dimension,)):
        rows = rows.reshape(-1, dimension)
    if rows.ndim != 2 or rows.shape[1] != dimension:
        raise GalleryError(f"embeddings must have shape (N, {dimension}), not {rows.shape}")
    squares = np.einsum("ij,ij->i", rows, rows)
    for at, square in enumerate(squares.tolist()):
        if not math.isfinite(square):
            raise GalleryError(f"embedding {at} holds NaN or infinity")
        if square and abs(square - 1) > 2e-5:
            rows[at] /= math.sqrt(square)
    return rows


def appearance(
    entry: NewEntry,
) -> tuple[float | None, float | None, int, float | None, float | None]:
    """An entry's `first`, `last`, `crops`, `quality` and `agreement`."""
    first = last = None
    if entry.first is not None or entry.last is not None:
        if entry.first is None or entry.last is None or entry.offset is None:
            raise GalleryError("a span needs first, last and offset")
        first, last = float(entry.first), float(entry.last)
        if not -math.inf < first <= last < math.inf:
            raise GalleryError(f"a span cannot run from {first} to {last}")
    quality, agreement = _share(entry.quality, "quality"), _share(entry.agreement, "agreement")
    return first, last, count(entry.crops, "crops", 2**31 - 1), quality, agreement


def _share(value: float | None, what: str) -> float | None:
    if value is not None and not 0 <= value <= 1.001:  # a unit vector's length, at half precision
        raise GalleryError(f"{what} must be from 0 to 1, not {value!r}")
    return None if value is None else min(1.0, float(value))


def packed_rows(rows: np.ndarray | None, width: int, what: str, dtype: str = "<f8") -> bytes | None:
    """By default in double precision, since an offset on a live clock may be Unix time."""
    if rows is None or not len(rows):
        return None
    array = np.asarray(rows, dtype)
    if array.shape[1:] != (width,) or not np.isfinite(array).all():
        raise GalleryError(f"{what} must be finite, with shape (N, {width}), not {array.shape}")
    return array.tobytes()


def feature_map(value: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    if value is None or value.shape != shape or not np.isfinite(value).all():
        raise GalleryError(f"this model needs a finite feature map of shape {shape} for each entry")
    return value.astype("<f2")

"""Time zones by name, and times as someone types them in one."""

from __future__ import annotations

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import NaiveDatetime, TypeAdapter, ValidationError

from reid_sdk.errors import ReidError

LOCAL = re.compile(r"\d{4}-\d\d-\d\d([Tt ][\d:.]+)?")  # a date, or a time with no zone


def zone_named(name: str | tzinfo | None) -> tzinfo:
    """UTC for None."""
    if isinstance(name, tzinfo):
        return name
    if name is None or name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ReidError(f"no time zone {name!r}: name it as in Europe/Paris, or UTC") from error


def local_time(text: str, zone: tzinfo) -> datetime:
    """`text` matches `LOCAL`. A date alone is the start of that day."""
    has_clock = ":" in text
    try:
        naive = TypeAdapter(NaiveDatetime).validate_python(text if text[10:] else f"{text}T00:00")
    except ValidationError as error:
        raise ReidError(f"{text!r} is no date or time: write it as in 2026-05-04T08:30") from error
    time = naive.replace(tzinfo=zone)
    if has_clock and time.utcoffset() != time.replace(fold=1).utcoffset():
        raise ReidError(f"the clocks changed around {text}: add its offset, as in +02:00")
    return time

"""The tracker's latest events, numbered, for any number of readers."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from reid_sdk import Gallery
from reid_sdk.cameras import Event
from reid_sdk.errors import UnknownPersonError
from serving.protocol.errors import MissedEventsError

HELD, AT_ONCE = 100_000, 1_000
NAMED = ""  # stands for a name, which is read when the event is sent: it may be forgotten by then


class EventLog:
    def __init__(self) -> None:
        self._events: deque[Event] = deque(maxlen=HELD)
        self._lock = threading.Lock()
        self._last = time.time_ns() // 1000  # so that no number of an earlier run is one of ours
        self.grown = asyncio.Event()

    def add(self, events: Iterable[Event]) -> None:
        with self._lock:
            for event in events:
                self._events.append(replace(event, name=NAMED) if event.name else event)
                self._last += 1

    def wake_readers(self) -> None:
        """From the event loop."""
        self.grown.set()
        self.grown = asyncio.Event()

    def after(self, number: int) -> list[tuple[int, Event]]:
        """The next events with their numbers. After 0 come the oldest that are held."""
        with self._lock:
            unread = self._last - number if number else len(self._events)
            if not 0 <= unread <= len(self._events):
                raise MissedEventsError(
                    "the events after that one are gone: they are old, or the server restarted"
                )
            newest_first = list(islice(reversed(self._events), unread))
            return list(enumerate(newest_first[: -AT_ONCE - 1 : -1], self._last - unread + 1))


def with_names(gallery: Gallery, events: list[tuple[int, Event]]) -> list[tuple[int, Event]]:
    names: dict[int | None, str | None] = {}
    for person in {event.person for _, event in events if event.name == NAMED}:
        with suppress(UnknownPersonError):
            names[person] = gallery.person(person or 0).name
    return [(number, replace(event, name=names.get(event.person))) for number, event in events]

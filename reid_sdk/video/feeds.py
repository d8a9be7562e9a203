"""What `reid track` is given, as one run of frames in the order that they were taken."""

from __future__ import annotations

import heapq
import logging
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reid_sdk.images import find_images
from reid_sdk.video import files
from reid_sdk.video.frames import Frame, Sampler, VideoError
from reid_sdk.video.live import ADDRESS, WEBCAM, LiveSource, without_secrets
from reid_sdk.video.reading import check_recording, read_recording
from reid_sdk.video.recordings import Recording, in_capture_order

log = logging.getLogger(__name__)

NAMED = re.compile(r"([^=/:\\]+)=(.+)", re.DOTALL)
LOGIN = re.compile(r"[^/:\\]{2,}:.*@")  # an address with no scheme; one letter is a drive


class Stream(NamedTuple):
    camera: str | None
    address: str  # may hold a password


@dataclass(eq=False)
class Feed:
    camera: str
    source: str  # fit to show
    start: float | None  # Unix seconds
    recording: Recording | None = None  # None when it is live

    def read(self, fps: float | None) -> Iterator[Frame]:
        assert self.recording
        return read_recording(self.recording, fps)

    def time(self, frame: Frame) -> float:
        """On the tracker's clock."""
        return (self.start or 0) + frame.offset


def parse_sources(texts: Iterable[str]) -> tuple[list[Recording], list[Stream]]:
    """Each is SOURCE or CAMERA=SOURCE. A folder that holds videos stands for all of them."""
    recordings, streams = [], []
    for text in texts:
        named = None if _exists(text) else NAMED.fullmatch(text)
        camera, text = (named[1], named[2]) if named else (None, text)
        is_webcam = WEBCAM.fullmatch(text) and (text[0] == "/" or not _exists(text))
        if ADDRESS.match(text) or is_webcam:
            streams.append(Stream(camera, text))
        elif not _exists(text):
            shown = without_secrets(text) if "@" in text or "=" in text else text
            raise VideoError(f"{shown}: no such file or folder")
        else:
            paths = list(find_images(Path(text), files.SUFFIXES)) or [Path(text)]
            recordings += [Recording(path, camera) for path in paths]
    return recordings, streams


def refuse_addresses(paths: Iterable[Path]) -> None:
    """For a command that reads only files, before any message can quote a password."""
    for text in map(str, paths):
        address = named[2] if (named := NAMED.fullmatch(text)) else text
        if (ADDRESS.match(address) or LOGIN.match(address)) and not _exists(text):
            raise VideoError(f"{without_secrets(address)}: not a file; use reid track for a stream")


def recorded_feeds(recordings: Sequence[Recording]) -> list[Feed]:
    """In capture order, each checked. One with no camera is a camera of its own."""
    feeds, taken = [], Counter(one.camera for one in recordings if one.camera)
    first: dict[tuple[str, float], Path] = {}
    for recording in in_capture_order(recordings):
        path = recording.path
        check_recording(recording)
        camera = recording.camera or _unique(path.resolve().stem, taken)
        start = recording.start
        if start is not None and (other := first.setdefault((camera, start), path)) != path:
            raise VideoError(
                f"{other} and {path} both start at one time on {camera}: "
                "give each its own with --recordings"
            )
        feeds.append(Feed(camera, str(path), start, recording))
    return feeds


def replay(feeds: Sequence[Feed], fps: float) -> Iterator[tuple[Feed, Frame]]:
    """Frames of recordings on one clock, with one file open for each camera."""
    cameras: dict[str, list[Feed]] = {}
    for feed in feeds:
        cameras.setdefault(feed.camera, []).append(feed)
    runs = (((feed, frame) for feed in own for frame in feed.read(fps)) for own in cameras.values())
    return heapq.merge(*runs, key=lambda pair: pair[0].time(pair[1]))


def watch(
    streams: Sequence[Stream], fps: float, stop: threading.Event
) -> Generator[tuple[Feed, Frame], None, None]:
    """The newest frame of each stream in turn, until `stop` is set.

    A stream that cannot be reached is waited for, unless that is so of all of them at the start.
    """
    ready, taken = threading.Event(), Counter(one.camera for one in streams if one.camera)
    if twice := [camera for camera, count in taken.items() if count > 1]:
        raise VideoError(f"two streams are both named {twice[0]}")
    with ExitStack() as stack:
        sources = {}
        for camera, address in streams:
            live = stack.enter_context(closing(LiveSource(address, ready)))
            sources[Feed(camera or _unique(live.name, taken), live.name, live.start)] = live
        stack.callback(_report, sources)
        samplers, warned = {feed: Sampler(fps) for feed in sources}, set[LiveSource]()
        due = set(sources)
        while not stop.is_set():
            ready.wait(0.1)
            ready.clear()
            absent = [live for live in sources.values() if live.failure and not live.received]
            if len(absent) == len(sources):
                raise VideoError(f"{absent[0].name}: {absent[0].failure}")
            for live in set(absent) - warned:
                log.warning("Cannot reach %r (%s). Trying again.", live.name, live.failure)
                warned.add(live)
            for feed, live in sources.items():
                if samplers[feed].takes(time.monotonic()):
                    due.add(feed)
                if feed in due and (frame := live.take()):
                    due.remove(feed)
                    yield feed, frame


def _report(sources: dict[Feed, LiveSource]) -> None:
    for feed, live in sources.items():
        if live.received:
            counts = live.received, live.dropped, live.reconnections
            log.info("%r: %d frames received, %d dropped, %d reconnections.", feed.camera, *counts)


def _unique(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return name if taken[name] == 1 else _unique(f"{name} ({taken[name]})", taken)


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 (Path's raises on a long address, and quotes it)

"""Putting recordings into a gallery, as one entry for each time that someone appears."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from reid_sdk.cameras.site import Site
from reid_sdk.errors import ReidError
from reid_sdk.gallery import Entry, Filter, Gallery, Source
from reid_sdk.gallery.records import SAME_APPEARANCE
from reid_sdk.gallery.revisions import OutdatedError
from reid_sdk.indexing.appearances import Stretch
from reid_sdk.indexing.crops import describe
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.video.detectors import DEFAULT, PREFERRED, detector_for_each
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import DEFAULT_FPS, Sampler
from reid_sdk.video.reading import read_recording
from reid_sdk.video.recordings import Recording

# A commit ends every appearance. So it waits for an empty picture, but not for ever.
SOONEST, LATEST = 180.0, 300.0  # seconds of footage
LINKING, PATIENCE = f"{os.sep}linking", 60.0  # a claim that is no file's, and the seconds to wait


class TakenError(ReidError):
    """Another process is indexing this recording."""


@dataclass(frozen=True)
class IndexOptions:
    fps: float = DEFAULT_FPS
    detector: str = DEFAULT
    device: str = "auto"
    min_score: float = 0
    min_height: float = 0
    site: Site | None = None

    def __post_init__(self) -> None:
        Sampler(self.fps)
        self.detector_of  # noqa: B018 (it checks the rest)

    @cached_property
    def detector_of(self) -> Callable[[Recording], Detector]:
        least = {"min_score": self.min_score, "min_height": self.min_height}
        return detector_for_each(self.detector, self.device, **least)

    def settings(self, recording: Recording) -> str:
        """All that would give other appearances than the defaults do. Empty if nothing does."""
        detector = recording.detections or self.detector
        masks = self.site.masks.get(recording.camera or "", []) if self.site else []
        chosen = {
            "fps": self.fps != DEFAULT_FPS and self.fps,
            "detector": describe(Path(detector)).fingerprint
            if Path(detector).is_file()
            else detector not in (DEFAULT, PREFERRED) and str(detector),
            "frame_rate": recording.frame_rate,
            "min_score": self.min_score,
            "min_height": self.min_height,
            "masks": [polygon.tolist() for polygon in masks],
        }
        chosen = {name: value for name, value in chosen.items() if value}
        return json.dumps(chosen) if chosen else ""


def index_recording(
    reid: ReIdentifier,
    recording: Recording,
    options: IndexOptions,
    *,
    stop: threading.Event | None = None,
    progress: Callable[[float], object] = lambda offset: None,
) -> int | None:
    """Return how many appearances were added, or None if the gallery held all of them already.

    It resumes where an earlier run left off. Once `stop` is set, it saves its place and returns.
    """
    gallery, source = reid.gallery, describe(recording.path)
    with gallery.claim(source.path) as mine:
        if not mine:
            raise TakenError(f"{recording.path}: another process is indexing it")
        if held := gallery.recognise(source):
            recording = _relabel(gallery, recording, source)
        source = source._replace(
            settings=options.settings(recording), frame_rate=recording.frame_rate
        )
        if held and held.position is None and not _is_outdated(gallery, held, source):
            return None
        start = held.position if held and held.has_settings(source) else None
        detect, added = options.detector_of(recording), 0
        named = gallery.entries(Filter(source=source.path, named=True))  # before they are replaced
        begin = partial(Stretch, reid, recording, source.path, options.site, named)
        stretch = begin()
        with closing(read_recording(recording, options.fps, start or 0.0)) as frames:
            for frame in frames:
                stopping = stop is not None and stop.is_set()
                is_empty = frame.offset - stretch.last_seen > SAME_APPEARANCE
                is_long = frame.offset - stretch.first >= (SOONEST if is_empty else LATEST)
                if stopping or is_long or stretch.is_full:
                    added += commit(gallery, stretch, source._replace(position=frame.offset))
                    if stopping:
                        return added
                    stretch = begin()
                stretch.add(frame, detect(frame))
                progress(frame.offset)
        return added + commit(gallery, stretch, source)


def _is_outdated(gallery: Gallery, held: Source, now: Source) -> bool:
    """A run with no options leaves what one with options found, if it found anyone."""
    if held.has_settings(now):
        return False
    return bool(now.settings) or not gallery.entries(Filter(source=now.path), limit=1)


def commit(gallery: Gallery, stretch: Stretch, source: Source) -> int:
    """Return how many appearances were added."""
    stretch.decide()
    with _in_turn(gallery):
        while True:
            basis = stretch.link()
            try:
                return gallery.indexer.regroup(*stretch.groups(), source, basis)
            except OutdatedError:
                stretch.unlink()


@contextmanager
def _in_turn(gallery: Gallery) -> Iterator[None]:
    """So that each process sees the people whom the others have added. A stuck one is passed."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with gallery.claim(LINKING) as mine:
            if mine or time.monotonic() > deadline:
                yield
                return
        time.sleep(0.02)


def _relabel(gallery: Gallery, recording: Recording, source: Source) -> Recording:
    """Give a file's entries a camera or start that is new. Return all that is now known of it."""
    own = Filter(source=source.path, kinds=["indexed"])
    if not (first := gallery.entries(own, limit=1)):
        return recording
    was_camera, was_start = first[0].camera, _start_of(first[0])
    camera = recording.camera or was_camera
    start = was_start if recording.start is None else recording.start
    if camera != was_camera or abs((start or 0) - (was_start or 0)) > 1e-3:
        gallery.indexer.relabel(source.path, camera, start)
    return replace(recording, camera=camera, start=start)


def _start_of(entry: Entry) -> float | None:
    return entry.time.timestamp() - (entry.offset or 0) if entry.time else None

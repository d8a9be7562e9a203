"""Putting recordings into a gallery, as one entry for each time that someone appears."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.follower import Follower
from reid_sdk.cameras.linker import Linker
from reid_sdk.gallery import Entry, Filter, Gallery, NewEntry, Source
from reid_sdk.indexing import describe
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.files import read_video
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.recordings import Recording

SAME_APPEARANCE = 3.0  # seconds out of sight, within which it carries on
# A commit ends every appearance. So it waits for an empty picture, but not for ever.
SOONEST, LATEST = 5.0, 300.0  # seconds of work


def index_recording(
    reid: ReIdentifier,
    recording: Recording,
    detector: Callable[[Recording], Detector],
    *,
    fps: float = DEFAULT_FPS,
    stop: threading.Event | None = None,
    progress: Callable[[float], object] = lambda offset: None,
) -> int | None:
    """Return how many appearances were added, or None if the gallery held all of them already.

    It resumes where an earlier run left off. Once `stop` is set, it saves its place and returns.
    """
    source = describe(recording.path)
    held = reid.gallery.sources([source.path]).get(source.path)
    start = 0.0
    if held and held[:3] == source[:3]:
        recording = _relabel(reid.gallery, recording, source)
        if held.position is None:
            return None
        start = held.position
    detect, stretch, added = detector(recording), _Stretch(reid), 0
    for frame in read_video(recording.path, fps, start):
        stopping = stop is not None and stop.is_set()
        if stopping or stretch.is_over(frame.offset):
            place = source._replace(position=frame.offset)
            added += len(reid.gallery.write(list(stretch.entries(recording, source)), [place]))
            if stopping:
                return added
            stretch = _Stretch(reid)
        boxes = Boxes.check(frame.picture, *detect(frame))
        if any(stretch.follower.follow("", frame.picture, boxes, frame.offset)):
            stretch.last_seen = frame.offset
        progress(frame.offset)
    return added + len(reid.gallery.write(list(stretch.entries(recording, source)), [source]))


class _Stretch:
    """The part of a recording since the last commit."""

    def __init__(self, reid: ReIdentifier) -> None:
        linker = Linker(reid.manifest, None, SAME_APPEARANCE)
        self.follower = Follower(reid.embedder, linker, pictures=True)
        self.last_seen, self._began = -math.inf, time.monotonic()

    def is_over(self, offset: float) -> bool:
        is_empty = offset - self.last_seen > SAME_APPEARANCE
        return time.monotonic() - self._began >= (SOONEST if is_empty else LATEST)

    def entries(self, recording: Recording, source: Source) -> Iterator[NewEntry]:
        """Each appearance's pooled vector, with the picture, box and moment of its best crop."""
        for camera in self.follower.cameras.values():
            self.follower.restart(camera)
        for identity in sorted(self.follower.linker.roster.identities, key=lambda one: one.born):
            best = max((t.best for t in identity.tracks if t.best), key=lambda look: look.weight)
            x1, y1, x2, y2 = best.box.round(1).tolist()
            yield NewEntry(
                vector=sum(track.total for track in identity.tracks),  # type: ignore[arg-type]
                kind="indexed",
                camera=recording.camera,
                time=None if recording.start is None else recording.start + best.time,
                source=source.path,
                offset=best.time,
                box=(x1, y1, x2, y2),
                thumbnail=best.thumbnail,
                feature_map=best.feature_map,
            )


def _relabel(gallery: Gallery, recording: Recording, source: Source) -> Recording:
    """Give a file's entries a camera or start that is new. Return all that is now known of it."""
    own = Filter(source=source.path, kinds=["indexed"])
    if not (first := gallery.entries(own, limit=1)):
        return recording
    was_camera, was_start = first[0].camera, _start_of(first[0])
    camera = recording.camera or was_camera
    start = was_start if recording.start is None else recording.start
    if camera != was_camera or abs((start or 0) - (was_start or 0)) > 1e-3:
        gallery.relabel(source.path, camera, start)
    return replace(recording, camera=camera, start=start)


def _start_of(entry: Entry) -> float | None:
    return entry.time.timestamp() - (entry.offset or 0) if entry.time else None

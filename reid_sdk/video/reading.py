"""The frames of a recording that are used, whether it is a file or a folder."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.files import sample_frames
from reid_sdk.video.frames import Frame, Sampler
from reid_sdk.video.recordings import Recording

log = logging.getLogger(__name__)

AHEAD = 4  # frames


def read_recording(
    recording: Recording, fps: float | None, start: float = 0.0
) -> Generator[Frame, None, None]:
    """Up to `fps` frames of each second, from `start` seconds on. None takes every frame.

    With a file of detections, they are among the frames that its detector looked at. A thread
    decodes a few frames ahead, so that the caller's work on one overlaps with reading the next.
    """
    if recording.detections:
        return _ahead(_sample_covered(recording, MotDetections(recording.detections), fps, start))
    return _ahead(sample_frames(recording.path, Sampler(fps, start), recording.frame_rate))


def check_recording(recording: Recording) -> None:
    """Raise now what reading it, or its detections, would raise at the first frame."""
    first = next(sample_frames(recording.path, Sampler(None), recording.frame_rate), None)
    if first and recording.detections:
        MotDetections(recording.detections).scale_to(first)


def _sample_covered(
    recording: Recording, detections: MotDetections, fps: float | None, start: float
) -> Iterator[Frame]:
    reached = 0

    def usable(number: int) -> bool:
        nonlocal reached
        reached = max(reached, number)
        return detections.covers(number)

    yield from sample_frames(recording.path, Sampler(fps, start, usable), recording.frame_rate)
    if detections.last > reached:
        note = "%r: it has boxes up to frame %d, but its recording ends at frame %d."
        log.warning(note, str(recording.detections), detections.last, reached)


def _ahead(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    thread = ThreadPoolExecutor(1, "reid-decode")
    try:
        coming = deque(thread.submit(next, frames, None) for _ in range(AHEAD))
        while frame := coming.popleft().result():
            coming.append(thread.submit(next, frames, None))
            yield frame
    finally:
        thread.shutdown(wait=False, cancel_futures=True)  # the collector may call this on `thread`

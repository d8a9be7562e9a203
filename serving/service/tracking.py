"""One tracker for every camera that sends frames."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.detectors.still import MotionGate
from reid_sdk.video.frames import Frame
from serving.protocol import schemas
from serving.protocol.errors import LimitError
from serving.service.event_log import EventLog


class CameraQueue(NamedTuple):
    turn: asyncio.Lock  # its frames are tracked one at a time, in order of arrival
    detect: Detector


class Tracking:
    def __init__(
        self, new_tracker: Callable[[], MultiCameraTracker], detector: Detector, most_cameras: int
    ) -> None:
        self._new_tracker, self._detector, self._most = new_tracker, detector, most_cameras
        self._tracker: MultiCameraTracker | None = None
        self._lock = threading.Lock()
        self.cameras: dict[str, CameraQueue] = {}
        self.events = EventLog()

    def camera(self, name: str) -> CameraQueue:
        """From the event loop."""
        if name not in self.cameras:
            if len(self.cameras) >= self._most:
                raise LimitError(f"over the limit of {self._most:,} cameras on one server")
            self.cameras[name] = CameraQueue(asyncio.Lock(), MotionGate(self._detector))
        return self.cameras[name]

    def track(
        self, name: str, picture: np.ndarray, time: float, form: schemas.Track
    ) -> schemas.Tracked:
        boxes, scores = form.boxes, form.scores
        if boxes is None:
            found = self.cameras[name].detect(Frame(picture, 1, time))
            boxes, scores = found.xyxy.tolist(), found.scores.tolist()
        with self._using() as tracker:
            people, tracks, names = tracker.observe(
                name, picture, boxes, time=time, scores=scores, track_ids=form.track_ids
            )
        return schemas.Tracked(
            time=time,
            boxes=boxes,
            scores=scores,
            people=people.tolist(),
            tracks=tracks.tolist(),
            names=names,
        )

    def finish(self) -> None:
        if self._tracker:
            with self._using() as tracker:
                tracker.finish()

    @contextmanager
    def _using(self) -> Iterator[MultiCameraTracker]:
        with self._lock:
            tracker = self._tracker = self._tracker or self._new_tracker()
        try:
            yield tracker
        finally:
            with self._lock:  # or two cameras' threads could log their events out of order
                self.events.add(tracker.events())

"""Boxes from any number of cameras in, one ID for each person out."""

from __future__ import annotations

import logging
import math
import numbers
import os
import time as wall
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.catch_up import ENROLLED, CatchUp
from reid_sdk.cameras.events import Event
from reid_sdk.cameras.expiry import Expiry
from reid_sdk.cameras.follower import Follower
from reid_sdk.cameras.ledger import Ledger
from reid_sdk.cameras.linker import Linker
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracks import Track
from reid_sdk.errors import ModelError, ReidError, UnknownPersonError
from reid_sdk.gallery import checks
from reid_sdk.gallery.records import Time
from reid_sdk.images import Color, Image, as_frame
from reid_sdk.matching.open_set import AIM
from reid_sdk.reidentifier import ReIdentifier

log = logging.getLogger(__name__)

LINK_WINDOW, KEEP, MOST_VECTORS = 3600.0, 86400.0, 16
NAME_RATE = 0.01  # of strangers, each time that a track is compared with the enrolled
SAVE_EVERY, TIDY_EVERY = 2.0, 60.0  # seconds


class Sightings(NamedTuple):
    """One row for each box."""

    people: np.ndarray  # -1 while not known
    tracks: np.ndarray  # the numbers that events use; -1 for a box that has no track
    names: list[str | None]


class MultiCameraTracker:
    """Gives each person one ID across cameras and time. Safe from one thread for each camera."""

    def __init__(
        self,
        reid: ReIdentifier,
        *,
        site: Site | str | os.PathLike[str] | None = None,
        link_window: timedelta | float = LINK_WINDOW,
        keep: timedelta | float = KEEP,
        most_vectors: int = MOST_VECTORS,
        keep_pictures: bool = False,
    ) -> None:
        """An unnamed person can be linked for `link_window` seconds, and is erased after `keep`."""
        manifest, origin = reid.manifest, reid.gallery.model.origin
        if manifest.matcher:
            raise ModelError(f"{origin} ranks with a matcher, and tracking needs pooled embeddings")
        if manifest.calibration is None:
            raise ModelError(f"{origin} cannot tell strangers yet: run reid calibrate")
        keep = _duration(keep, "keep")
        self._site = site if site is None or isinstance(site, Site) else Site.load(site)
        self._linker = Linker(
            manifest, self._site, min(keep, _duration(link_window, "link_window"))
        )
        self._follower = Follower(reid.embedder, self._linker, pictures=keep_pictures)
        most_vectors = checks.count(most_vectors, "most_vectors", 10_000)
        self._gallery = reid.gallery
        self._ledger = Ledger(reid.gallery, self._linker, most_vectors, keep)
        self._catch_up, self._expiry = CatchUp(self._ledger), Expiry(reid.gallery, keep)
        self._rate = max(NAME_RATE, manifest.calibration.rates[0] / AIM)
        self._time: float | None = None
        self._saved = self._tidied = -math.inf
        self._new_clock = False

    def update(
        self,
        camera: str,
        frame: Image,
        xyxy: ArrayLike,
        *,
        time: Time | None = None,
        scores: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
        color: Color = "bgr",
    ) -> np.ndarray:
        """Each box's person ID, or -1 while it is not known.

        `time` is in seconds on any clock that the cameras share, and is by default now. Call this
        for frames with no boxes too, which is how a track is known to be over.
        """
        return self.observe(
            camera, frame, xyxy, time=time, scores=scores, track_ids=track_ids, color=color
        ).people

    def observe(
        self,
        camera: str,
        frame: Image,
        xyxy: ArrayLike,
        *,
        time: Time | None = None,
        scores: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
        color: Color = "bgr",
    ) -> Sightings:
        """`update`, with each box's track and name as well."""
        camera, seconds = checks.label(camera, "camera"), _seconds(time)
        frame, color = as_frame(frame, color)
        boxes = Boxes.check(frame, xyxy, scores, track_ids)
        with self._follower.lock:
            self._prepare(camera, seconds)
        tracks = self._follower.follow(camera, frame, boxes, seconds, color)
        with self._follower.lock:
            self._name([t for t in tracks if t and t.looked == seconds and t.open and t.is_due])
            self._record(seconds)
            count = len(boxes.kept)
            seen = Sightings(np.full(count, -1), np.full(count, -1), [None] * count)
            for row, track in zip(np.flatnonzero(boxes.kept).tolist(), tracks, strict=True):
                if track:
                    seen.people[row], seen.tracks[row] = track.identity.person or -1, track.number
                    seen.names[row] = track.identity.name
        return seen

    def events(self) -> list[Event]:
        """What has happened since the last call, in order. Only the latest 10,000 wait."""
        with self._follower.lock:
            events = list(self._ledger.events)
            self._ledger.events.clear()
        return events

    def finish(self) -> None:
        """End every track, make the last decisions and store them. Tracking can go on after."""
        for camera in list(self._follower.cameras.values()):
            with camera.lock:
                self._follower.restart(camera)
        with self._follower.lock:
            if self._time is not None:
                self._catch_up.run(self._time, self._follower.clock, now=True)
                self._saved = -math.inf
                self._record(self._time)

    def new_clock(self) -> None:
        """Later times cannot be compared with earlier ones, as for a recording of unknown start."""
        self.finish()
        self._new_clock = True

    def __enter__(self) -> MultiCameraTracker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def _prepare(self, camera: str, time: float) -> None:
        follower = self._follower
        if self._site and camera not in follower.cameras and camera not in self._site.cameras:
            log.warning("The site does not list camera %r, so it overlaps no other.", camera)
        if self._new_clock and self._time is not None:
            follower.clock += 1
            self._linker.shift(time - self._time)
            self._expiry.shift(time - self._time)
        self._time, self._new_clock = time, False
        self._catch_up.run(time, follower.clock)
        expiring = self._expiry.is_due(time)
        if expiring or abs(time - self._tidied) >= TIDY_EVERY:
            self._tidied = time
            follower.end_silent(time)
            self._record(time)
            self._ledger.drop(self._linker.past_window(time))
        if expiring:  # after the old tracks have gone, or their people would be reported as erased
            self._expiry.run(time, self._ledger.cameras)
            self._catch_up.run(time, follower.clock)

    def _name(self, tracks: list[Track]) -> None:
        tracks = [track for track in tracks if track.clear_looks and not track.doubts]
        if not tracks or not self._catch_up.anyone_enrolled:
            return
        matches = self._gallery.identify(
            [track.vector for track in tracks],
            camera=tracks[0].camera,
            where=ENROLLED,
            rate=self._rate,
            agreement=[np.linalg.norm(track.total) / track.weight for track in tracks],
        )
        found = [(m, t) for m, t in zip(matches, tracks, strict=True) if m and m.person]
        for match, track in sorted(found, key=lambda pair: -pair[0].score):
            person = self._ledger.identity(match.person or 0, match.name, track.start, track.end)
            self._linker.give(track, person)
            track.named = track.identity is person

    def _record(self, time: float) -> None:
        try:
            self._ledger.apply(time)
            if abs(time - self._saved) >= SAVE_EVERY:
                self._saved = time
                cameras = self._follower.cameras.values()
                self._ledger.save(track for one in cameras for track in one.tracks.values())
        except UnknownPersonError:  # erased this instant; what is left is recorded next time
            self._catch_up.run(time, self._follower.clock, now=True)


def _seconds(time: Time | None) -> float:
    if time is None or isinstance(time, datetime):
        return checks.seconds(time) or wall.time()
    if not isinstance(time, numbers.Real) or not abs(float(time)) < checks.LAST_SECOND:
        raise ReidError(f"time must be in seconds, or an aware datetime, not {time!r}")
    return float(time)


def _duration(value: timedelta | float, what: str) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, numbers.Real) or not float(seconds) > 0:
        raise ReidError(f"{what} must be a positive number of seconds, not {value!r}")
    return float(seconds)

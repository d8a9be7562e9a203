"""Boxes from any number of cameras in, one ID for each person out."""

from __future__ import annotations

import logging
import numbers
import os
import time as wall
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.clocks import Clocks
from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.events import Event
from reid_sdk.cameras.expiry import Expiry
from reid_sdk.cameras.gallery_sync import ENROLLED, GallerySync
from reid_sdk.cameras.gallery_writer import GalleryWriter
from reid_sdk.cameras.manager import TrackletManager, cropper, stranger_baseline
from reid_sdk.cameras.naming import name_tracklets
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.errors import ReidError, UnknownPersonError
from reid_sdk.gallery import checks
from reid_sdk.gallery.records import Time
from reid_sdk.images import Color, Image, as_frame
from reid_sdk.reidentifier import ReIdentifier

log = logging.getLogger(__name__)

LINK_WINDOW, KEEP, MOST_VECTORS = 3600.0, 86400.0, 16
SAVE_EVERY = 2.0  # seconds


class TrackedBoxes(NamedTuple):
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
        live: bool = True,
        settings: TrackerSettings | None = None,
    ) -> None:
        """An unnamed person can be linked for `link_window` seconds, and is erased after `keep`.

        Unless it is `live`, IDs come late, in events alone. That is quicker, and sees further back.
        """
        keep = _duration(keep, "keep")
        most_vectors = checks.count(most_vectors, "most_vectors", 10_000)
        self._site = site if site is None or isinstance(site, Site) else Site.load(site)
        self._engine = IdentityEngine(
            reid.manifest.dimension,
            stranger_baseline(reid.embedder),
            self._site,
            min(keep, _duration(link_window, "link_window")),
            settings or TrackerSettings(),
            live=live,
        )
        self._manager = TrackletManager(self._engine, self._record)
        self._embedder, self._gallery, self._pictures = reid.embedder, reid.gallery, keep_pictures
        self._writer = GalleryWriter(reid.gallery, self._engine.bank, most_vectors, keep)
        self._sync, self._expiry = (
            GallerySync(self._writer, self._engine),
            Expiry(reid.gallery, keep),
        )
        self._clocks, self._new_clock = Clocks(), False
        self._time: float | None = None
        self._saved: dict[str, float] = {}  # by each camera's own clock
        if not reid.manifest.calibration and reid.gallery.entries(ENROLLED, limit=1):
            origin = reid.gallery.model.origin
            log.warning("%s cannot tell strangers, so it names nobody: run reid calibrate.", origin)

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
    ) -> TrackedBoxes:
        """`update`, with each box's track and name as well."""
        camera, seconds = checks.label(camera, "camera"), _seconds(time)
        frame, color = as_frame(frame, color)
        boxes = Boxes.check(frame, xyxy, scores, track_ids).unmasked(self._site, camera)
        with self._manager.lock:
            self._prepare(camera, seconds)
        embed = cropper(self._embedder, frame, boxes, color, pictures=self._pictures)
        tracklets = self._manager.follow(camera, boxes, seconds, embed)
        with self._manager.lock:
            if abs(seconds - self._saved.setdefault(camera, seconds)) >= SAVE_EVERY:
                self._record([], save=True)
            owners = [one.identity if one else None for one in tracklets]
            return TrackedBoxes(
                np.array([one.person or -1 if one else -1 for one in owners], int),
                np.array([one.number if one else -1 for one in tracklets], int),
                [one.name if one else None for one in owners],
            )

    def events(self) -> list[Event]:
        """What has happened since the last call, in order. Only the latest 10,000 wait."""
        with self._manager.lock:
            events = list(self._writer.events)
            self._writer.events.clear()
        return events

    def finish(self) -> None:
        """End every track, make the last decisions and store them. Tracking can go on after."""
        if self._time is None:
            return
        with self._manager.lock:
            self._sync.run(self._time, self._manager.clock, now=True)
        self._manager.finish()
        with self._manager.lock:
            self._record([], save=True)

    def new_clock(self) -> None:
        """Later times cannot be compared with earlier ones, as for a recording of unknown start."""
        self.finish()
        self._new_clock = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def _prepare(self, camera: str, time: float) -> None:
        manager, engine, site = self._manager, self._engine, self._site
        if site and site.has_layout and camera not in {*manager.cameras, *site.cameras}:
            log.warning("The site does not list camera %r, so it overlaps no other.", camera)
        if self._new_clock and self._time is not None:
            manager.clock, self._clocks = manager.clock + 1, Clocks()
            engine.shift(time - self._time)
            self._expiry.shift(time - self._time)
        self._time, self._new_clock = time, False
        self._sync.run(time, manager.clock)
        silent, times = self._clocks.hear(camera, time), self._clocks.times

        def now(camera: str) -> float:
            return times.get(camera, time)

        if (expiring := self._expiry.is_due(slowest := min(times.values()))) or silent is not None:
            for name in silent or ():
                manager.close(name)
            self._record(engine.cluster() if engine.is_behind(now) else [], save=True)
            engine.drop_past(now)
            self._record([])
        if expiring:  # after the old tracks have gone, or their people would be reported as erased
            self._expiry.run(slowest, self._writer.cameras)
            self._sync.run(time, manager.clock)

    def _record(self, decided: list[Tracklet], *, save: bool = False) -> None:
        assert self._time is not None
        if self._sync.anyone_enrolled and self._gallery.model.manifest.calibration:
            name_tracklets(self._gallery, self._engine, decided)
        try:
            self._writer.apply(self._time)
            if save:
                cameras, self._saved = self._manager.cameras.values(), {}
                self._writer.save(one for camera in cameras for one in camera.associator.active)
            if self._engine.slide():
                self._writer.apply(self._time)
        except UnknownPersonError:  # erased this instant; what is left is recorded next time
            self._sync.run(self._time, self._manager.clock, now=True)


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

"""From each camera's boxes to tracks: which to embed, and when a track is over."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

import numpy as np

from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.linker import Linker
from reid_sdk.cameras.motion import HOLD, Motion
from reid_sdk.cameras.quality import clear_shares, crop_weight
from reid_sdk.cameras.tracks import CLEAR, Look, Track
from reid_sdk.embedder import Embedder
from reid_sdk.images import Color, cut_boxes, encode_jpeg

CALLERS_HOLD = 3.0  # seconds unseen for which a caller's track ID still means the same person
SILENCE = 60.0  # seconds without a frame, after which a camera's tracks are over


@dataclass
class Camera:
    name: str
    lock: threading.Lock = field(default_factory=threading.Lock)
    motion: Motion | None = None
    tracks: dict[int, Track] = field(default_factory=dict)  # by the key that motion gives
    time: float = -np.inf


class Follower:
    """Safe from one thread a camera. `lock` guards all but motion and embedding."""

    def __init__(self, embedder: Embedder, linker: Linker, *, pictures: bool) -> None:
        self.linker, self.lock = linker, threading.RLock()
        self.cameras: dict[str, Camera] = {}
        self.clock = 0
        self._embedder, self._pictures = embedder, pictures

    def follow(
        self, name: str, frame: np.ndarray, boxes: Boxes, time: float, color: Color = "bgr"
    ) -> list[Track | None]:
        """Each box's track, if it has one."""
        with self.lock:
            camera = self.cameras.get(name) or self.cameras.setdefault(name, Camera(name))
        with camera.lock:
            if not camera.time <= time <= camera.time + SILENCE:
                self.restart(camera)
            keys = boxes.track_ids
            if keys is None:
                camera.motion = camera.motion or Motion()
                keys = camera.motion.update(boxes.xyxy, boxes.scores, time)
            shares = clear_shares(boxes.xyxy, *frame.shape[:2]).tolist()
            with self.lock:
                tracks = self._advance(camera, keys.tolist(), boxes, shares, time)
                due = [at for at, t in enumerate(tracks) if t and t.wants_look(shares[at] >= CLEAR)]
            if due:
                looks = self._look(frame, boxes, due, shares, time, color)
                with self.lock:
                    self._show(camera, tracks, keys, dict(zip(due, looks, strict=True)))
        return tracks

    def restart(self, camera: Camera) -> None:
        """End a camera's tracks. The caller holds its lock."""
        with self.lock:
            for track in camera.tracks.values():
                self.linker.end(track)
            camera.tracks.clear()
            camera.motion = None

    def end_silent(self, time: float) -> None:
        for camera in self.cameras.values():
            if time - camera.time > SILENCE and camera.lock.acquire(blocking=False):
                try:
                    self.restart(camera)
                finally:
                    camera.lock.release()

    def _advance(
        self, camera: Camera, keys: list[int], boxes: Boxes, shares: list[float], time: float
    ) -> list[Track | None]:
        hold = HOLD if boxes.track_ids is None else CALLERS_HOLD
        present = set(keys)
        for key, held in list(camera.tracks.items()):
            missed = held.end < camera.time or key not in present
            if not held.open or (missed and time - held.end > hold):
                self.linker.end(camera.tracks.pop(key))
            elif missed or time - held.end > HOLD:
                held.hidden = True
        tracks: list[Track | None] = []
        for key, box, share in zip(keys, boxes.xyxy, shares, strict=True):
            if track := camera.tracks.get(key):
                track.move(box, time)
                track.hidden |= share < CLEAR
            elif key >= 0:
                track = camera.tracks[key] = self.linker.begin(camera.name, self.clock, time, box)
                track.trusted, track.frame_area = boxes.trusted, boxes.frame_area
            tracks.append(track)
        camera.time = time
        return tracks

    def _look(
        self,
        frame: np.ndarray,
        boxes: Boxes,
        due: list[int],
        shares: list[float],
        time: float,
        color: Color,
    ) -> list[Look]:
        crops = [cut for cut in cut_boxes(frame, boxes.xyxy[due], color) if cut is not None]
        batches = self._embedder.batches(crops)
        rows = [(batch, row) for batch in batches for row in range(len(batch.images))]
        return [
            Look(
                vector=batch.vectors[row].copy(),
                weight=crop_weight(shares[at], boxes.xyxy[at], float(boxes.scores[at])),
                clear=shares[at] >= CLEAR,
                time=time,
                box=boxes.xyxy[at].copy(),
                thumbnail=encode_jpeg(batch.crops[row]) if self._pictures else None,
                feature_map=batch.feature_map(row),
            )
            for at, (batch, row) in zip(due, rows, strict=True)
        ]

    def _show(
        self, camera: Camera, tracks: list[Track | None], keys: np.ndarray, looks: dict[int, Look]
    ) -> None:
        neighbours, changed = list(camera.tracks.values()), []
        for at, look in looks.items():
            track = tracks[at]
            if track is None or not track.open:  # erased or linked elsewhere while it was embedded
                continue
            track = self.linker.show(track, look, neighbours)
            tracks[at] = camera.tracks[int(keys[at])] = track
            if not track.doubts and (not track.identity.settled or track.is_due):
                changed.append(track)
        self.linker.review(changed)

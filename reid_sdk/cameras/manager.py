"""The tracklet manager: each camera's association, feeding one identity engine."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from reid_sdk.cameras.association import Associator, Embed
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.tracklets import Crop, Tracklet
from reid_sdk.embedder import Embedder
from reid_sdk.images import Color, cut_boxes
from reid_sdk.images.figures import draw_figure
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import judge_of

NEW_SITE = 1.1  # the standard score, by a calibration, of the mean stranger on other cameras
FIGURES = 24


@dataclass
class Camera:
    associator: Associator
    lock: threading.Lock = field(default_factory=threading.Lock)


class TrackletManager:
    """Safe from one thread a camera. `lock` guards all but matching boxes and embedding them."""

    def __init__(
        self,
        engine: IdentityEngine,
        decided: Callable[[list[Tracklet]], object] = lambda tracklets: None,
    ) -> None:
        """`decided` is called with the lock held, after each frame and each closing."""
        self.engine, self.lock, self._decided = engine, threading.RLock(), decided
        self.cameras: dict[str, Camera] = {}
        self.clock = 0

    def follow(self, name: str, boxes: Boxes, time: float, embed: Embed) -> list[Tracklet | None]:
        """The tracklet of each of the caller's boxes, if it has one."""
        engine = self.engine
        with self.lock:
            if name not in self.cameras:
                self.cameras[name] = Camera(Associator(name, engine.settings, engine.numbers))
            camera = self.cameras[name]
        with camera.lock:
            matches = camera.associator.match(boxes, time, engine.statistics.baseline, embed)
            with self.lock:
                step = camera.associator.apply(matches, boxes, time, self.clock)
                self._decided(engine.advance(name, step, time))
        found = iter(step.tracklets)
        return [next(found) if kept else None for kept in boxes.kept]

    def close(self, name: str) -> None:
        """End a silent camera's tracklets, unless it is at work this instant. Hold `lock`."""
        if (camera := self.cameras[name]).lock.acquire(blocking=False):
            try:
                self.engine.end(camera.associator.close())
            finally:
                camera.lock.release()

    def finish(self) -> None:
        """End every tracklet, and decide them all."""
        for camera in list(self.cameras.values()):
            with camera.lock, self.lock:
                self.engine.end(camera.associator.close())
        with self.lock:
            self._decided(self.engine.cluster())


def cropper(
    embedder: Embedder, frame: np.ndarray, boxes: Boxes, color: Color = "bgr", *, pictures: bool
) -> Embed:
    def embed(rows: list[int]) -> list[Crop]:
        crops = [cut for cut in cut_boxes(frame, boxes.xyxy[rows], color) if cut is not None]
        return [
            Crop(
                never_zero(vector),
                batch.crops[at].copy() if pictures else None,
                batch.feature_map(at),
            )
            for batch in embedder.batches(crops)
            for at, vector in enumerate(batch.vectors)
        ]

    return lambda rows: embed(rows) if rows else []


def never_zero(vector: np.ndarray) -> np.ndarray:
    """A copy, or for a crop with no embedding a random one, which is like nobody's."""
    if vector.any():
        return vector.copy()
    return unit(np.random.default_rng().standard_normal(len(vector), np.float32))


def stranger_baseline(embedder: Embedder) -> float:
    """The cosine that a model gives strangers, until a site's own people say more.

    A model with no calibration of its cosines is asked about drawn figures.
    """
    if (judge := judge_of(embedder.model.manifest)) and judge.cosine:
        baseline = judge.score_at(NEW_SITE)
    else:
        vectors = embedder.embed([draw_figure(person, person) for person in range(FIGURES)])
        baseline = float((vectors @ vectors.T)[np.triu_indices(FIGURES, 1)].mean())
    return min(max(baseline, 0.0), 0.99)

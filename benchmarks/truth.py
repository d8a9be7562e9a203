"""A scene's true boxes, with the embeddings of a sample of them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.scenes import IOU, Camera
from reid_sdk import Gallery, ReIdentifier
from reid_sdk.calibrating import SitePeople
from reid_sdk.cameras.overlap import iou
from reid_sdk.datasets import Sample
from reid_sdk.datasets.mot import corners
from reid_sdk.evaluation.models import ExtractedFeatures
from reid_sdk.evaluation.open_set import Trial
from reid_sdk.gallery import Entry
from reid_sdk.video.frames import DEFAULT_FPS

CROPS = 600


@dataclass(frozen=True)
class Truth:
    """Every box that counts, on the frames that indexing reads."""

    cameras: np.ndarray
    offsets: np.ndarray
    people: np.ndarray
    boxes: np.ndarray
    vectors: np.ndarray  # of a seeded sample; the rest are zero

    @classmethod
    def read(cls, reid: ReIdentifier, cameras: dict[str, Camera]) -> Truth:
        rng, rows = np.random.default_rng(0), []
        for name, camera in cameras.items():
            truth = camera.truth[camera.truth[:, 6] > 0]
            for frame in camera.frames(DEFAULT_FPS):
                own = truth[truth[:, 0] == frame.number]
                step = frame.number / max(1, DEFAULT_FPS * frame.offset)
                chosen = rng.random(len(own)) < CROPS * step / len(truth) / len(cameras)
                vectors = reid.embed_boxes(frame.picture, corners(own) * chosen[:, None])
                each = zip(own[:, 1], corners(own), vectors, strict=True)
                rows += [(name, frame.offset, *one) for one in each]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def during(self, entry: Entry) -> np.ndarray:
        times = (self.offsets >= (entry.first or 0) - 1e-3) & (self.offsets <= (entry.last or 0))
        return times & (self.cameras == entry.camera)

    def person_of(self, gallery: Gallery, entry: Entry) -> float | None:
        votes, during = Counter[float](), self.during(entry)
        for row in gallery.path(entry.entry):
            now = during & (np.abs(self.offsets - row[0]) < 1e-3)
            if now.any() and (overlaps := iou(row[None, 1:], self.boxes[now])[0]).max() >= IOU:
                votes[self.people[now][overlaps.argmax()]] += 1
        return votes.most_common(1)[0][0] if votes else None

    def trials(self) -> list[Trial]:
        """The last asks for people from another camera if there is one, and otherwise later on."""
        rows = np.flatnonzero(self.vectors.any(axis=1))
        samples = [Sample(Path(), str(self.people[at]), self.cameras[at]) for at in rows]
        return SitePeople(samples, ExtractedFeatures(self.vectors[rows], None), []).trials()

"""Real footage with true IDs across its cameras, and what a detector and a model make of it."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.research_data import DATA
from reid_sdk import ReIdentifier
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.overlap import visible_shares
from reid_sdk.datasets.mot import COLUMNS, corners, read_mot
from reid_sdk.io.files import replacing
from reid_sdk.video.detectors import open_detector
from reid_sdk.video.frames import Frame
from reid_sdk.video.reading import read_recording
from reid_sdk.video.recordings import Recording

IOU = 0.4  # Terrace's boxes are projected from a grid on the ground, and are coarse
VISIBLE = 0.3  # someone who shows less counts neither way
TERRACE_FRAMES, TERRACE_SIZE = 3000, (288, 360)
# PETS09 numbers a person afresh each time that they walk back in. Model-labelled, from crops.
RETURNS = {"PETS09-S2L1": {19: 1, 11: 3, 9: 5, 13: 2, 10: 6, 12: 4, 14: 8, 15: 8, 18: 8}}
DETECTORS = {"yolox-nano": str(DATA / "detectors/yolox_nano.onnx")}  # another export of it


class Camera(NamedTuple):
    path: Path
    truth: np.ndarray  # rows of MOT text, flagged 0 where a box counts neither way
    columns: slice = slice(None)  # of the picture

    def frames(self, fps: float) -> Iterator[Frame]:
        for frame in read_recording(Recording(self.path), fps):
            yield frame._replace(picture=np.ascontiguousarray(frame.picture[:, self.columns]))

    def narrowed(self, left: int, right: int) -> Camera:
        """A part of its view. Someone who is not mostly within it counts neither way."""
        truth = self.truth.copy()
        edges = corners(truth)[:, [0, 2]].clip(left, right) - left
        truth[:, 6] *= np.ptp(edges, axis=1) >= 0.7 * truth[:, 4]
        truth[:, 2], truth[:, 4] = edges[:, 0], np.ptp(edges, axis=1)
        return Camera(self.path, truth[truth[:, 4] > 0], slice(left, right))


class Detected(NamedTuple):
    camera: str
    number: int
    time: float
    boxes: Boxes
    vectors: np.ndarray


def sequence(name: str) -> Camera:
    truth = read_mot(DATA / "mot" / name / "gt/gt.txt")
    if name.startswith("MOT16"):
        truth[:, 6] *= (truth[:, 7] == 1) & (truth[:, 8] >= VISIBLE)
        truth = truth[np.isin(truth[:, 7], (1, 2, 7, 8, 12))]  # people, and what looks like them
    truth[:, 1] = [RETURNS.get(name, {}).get(person, person) for person in truth[:, 1]]
    truth[:, 7:] = -1
    return Camera(DATA / "mot" / name, truth)


def _terrace(name: str) -> Camera:
    table = np.loadtxt(DATA / f"terrace/{name}.txt", usecols=range(7))
    table = table[(table[:, 6] == 0) & (table[:, 5] < TERRACE_FRAMES)]
    table = table[np.argsort(table[:, 5], kind="stable")]
    truth = np.full((len(table), COLUMNS), -1.0)
    truth[:, :4] = table[:, [5, 0, 1, 2]] + (1, 0, 0, 0)
    truth[:, 4:6] = table[:, 3:5] - table[:, 1:3]
    frames = np.split(table[:, 1:5], np.flatnonzero(np.diff(table[:, 5])) + 1)
    truth[:, 6] = np.concatenate([visible_shares(one, *TERRACE_SIZE) for one in frames]) >= VISIBLE
    return Camera(DATA / f"terrace/{name}.mp4", truth)


def _with_blind_strip(name: str, *edges: int) -> dict[str, Camera]:
    whole = sequence(name)
    return {"left": whole.narrowed(*edges[:2]), "right": whole.narrowed(*edges[2:])}


SCENES: dict[str, Callable[[], dict[str, Camera]]] = {
    "Terrace": lambda: {name: _terrace(name) for name in ("c0", "c1")},
    "MOT16-09": lambda: {"street": sequence("MOT16-09")},
    "MOT16-09, split": lambda: _with_blind_strip("MOT16-09", 0, 860, 1060, 1920),
    "PETS09": lambda: {"campus": sequence("PETS09-S2L1")},
    "PETS09, split": lambda: _with_blind_strip("PETS09-S2L1", 0, 360, 460, 768),
}


def detected(scene: str, detector: str, model: str, fps: float) -> list[Detected]:
    """Every frame's boxes and their embeddings, in time order. They are kept for the next call."""
    with ReIdentifier(model) as reid:
        kept = DATA / "cache" / f"{scene} {detector} {reid.manifest.space} {fps}.pickle"
        if not kept.exists():
            detect, frames = open_detector(DETECTORS.get(detector, detector)), []
            for name, camera in SCENES[scene]().items():
                for frame in camera.frames(fps):
                    boxes = Boxes.check(frame.picture, *detect(frame))
                    vectors = reid.embed_boxes(frame.picture, boxes.xyxy)
                    frames.append((name, frame.number, frame.offset, tuple(boxes), vectors))
            with replacing(kept) as draft:
                draft.write_bytes(pickle.dumps(sorted(frames, key=lambda one: one[2])))
    return [Detected(*one[:3], Boxes(*one[3]), one[4]) for one in pickle.loads(kept.read_bytes())]

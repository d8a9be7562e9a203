"""Tracking and indexing with a real detector: `python -m benchmarks.recordings [DETECTOR]`."""

from __future__ import annotations

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from supervision import box_iou_batch

from benchmarks.report import hardware, publish, table
from benchmarks.sequences import idf1, labelled_frames
from reid_sdk import ReIdentifier
from reid_sdk.cameras import History, MultiCameraTracker
from reid_sdk.video.annotate import annotating
from reid_sdk.video.detectors import DEFAULT, open_detector
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.indexing import index_recording
from reid_sdk.video.recordings import Recording

SEQUENCE = "MOT16-09"
CLIP = 6  # seconds of it that are indexed


def final_idf1(detector: Detector) -> float:
    """Boxes coincide from an IoU of a half. One on someone whom the labels leave out is wrong."""
    frames, history = [], History()
    with ReIdentifier() as reid:
        with MultiCameraTracker(reid) as tracker:
            for frame, people, xyxy in labelled_frames(SEQUENCE, DEFAULT_FPS):
                found, at = detector(frame), frame.offset
                seen = tracker.observe("a", frame.picture, found.xyxy, time=at, scores=found.scores)
                frames.append((at, people, seen.tracks, box_iou_batch(xyxy, found.xyxy) >= 0.5))
        for event in tracker.events():
            history.add(event)
    pairs: Counter[tuple[int, int]] = Counter()
    boxes = 0
    for at, people, tracks, coincide in frames:
        ids = np.array([history.person(track, at) for track in tracks], int)
        true, given = np.nonzero(coincide & (ids > 0))
        pairs.update(zip(people[true], ids[given], strict=True))
        boxes += len(people) + np.count_nonzero(ids > 0)
    return idf1(pairs, boxes)


def hours_an_hour(detector: Detector) -> float:
    with tempfile.TemporaryDirectory() as folder, ReIdentifier(gallery=Path(folder, "g")) as reid:
        with annotating(Path(folder, "clip.mp4")) as add:
            for frame, _, _ in labelled_frames(SEQUENCE):
                if frame.offset >= CLIP:
                    break
                add(frame, [])
        detector(frame)
        start = time.perf_counter()
        index_recording(reid, Recording(Path(folder, "clip.mp4")), lambda _: detector)
        return CLIP / (time.perf_counter() - start)


def main() -> None:
    name = next((word for word in sys.argv[1:] if not word.startswith("--")), DEFAULT)
    detector = open_detector(name)
    row = {
        "Detector": f"`{Path(name).name}`",
        "IDF1": f"{final_idf1(detector):.1f}",
        "Hours of video indexed in an hour": f"{hours_an_hour(detector):.2g}",
    }
    publish("recordings", f"{table([row])}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()

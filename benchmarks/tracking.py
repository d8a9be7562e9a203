"""Tracking with a real detector's boxes, beside ByteTrack: `python -m benchmarks.tracking`.

With `--choices`, it compares detectors, frame rates and models instead.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker

from benchmarks.fit_tracker import CHECKED, identify
from benchmarks.report import publish, table
from benchmarks.scenes import IOU, SCENES, Detected, detected
from reid_sdk.cameras import TrackerSettings
from reid_sdk.datasets.mot import COLUMNS
from reid_sdk.evaluation.tracking import TrackScores, View, score_tracks
from reid_sdk.video.detectors import PREFERRED
from reid_sdk.video.frames import DEFAULT_FPS

WHOLE = ("Terrace", "MOT16-09", "PETS09")
CHOICES = [
    (PREFERRED, "default", DEFAULT_FPS),
    ("intel-0200", "default", DEFAULT_FPS),
    ("yolox-nano", "default", DEFAULT_FPS),
    (PREFERRED, "default", 2.5),
    (PREFERRED, "default", 10.0),
    (PREFERRED, "intel-0288", DEFAULT_FPS),
]


def byte_track(frames: Sequence[Detected]) -> list[list[int]]:
    """Motion alone, with nothing to join the cameras."""
    cameras, found = {frame.camera for frame in frames}, []
    trackers = {camera: ByteTrackTracker(frame_rate=DEFAULT_FPS) for camera in cameras}
    numbers: dict[tuple[str, int], int] = {}
    for camera, _, time, boxes, _ in frames:
        ids, rows = [-1] * len(boxes.xyxy), {"row": np.arange(len(boxes.xyxy))}
        given = Detections(boxes.xyxy, confidence=boxes.scores, data=rows)
        for *_, key, data in trackers[camera].update(given, timestamp=time):
            if key >= 0:
                ids[data["row"]] = numbers.setdefault((camera, key), len(numbers))
        found.append(ids)
    return found


def score(scene: str, frames: Sequence[Detected], ids: Sequence[Sequence[int]]) -> TrackScores:
    views = {}
    for name, camera in SCENES[scene]().items():
        rows = [
            (frame.number, person, *box[:2], *(box[2:] - box[:2]), *[np.nan] * (COLUMNS - 6))
            for frame, own in zip(frames, ids, strict=True)
            for person, box in zip(own, frame.boxes.xyxy, strict=True)
            if frame.camera == name and person >= 0
        ]
        sampled = np.isin(camera.truth[:, 0], [frame.number for frame in frames])
        views[name] = View(camera.truth[sampled], np.reshape(rows, (-1, COLUMNS)))
    return score_tracks(views, IOU).across


def scenes() -> None:
    rows = []
    for scene in SCENES:
        frames, settings = detected(scene, PREFERRED, "default", DEFAULT_FPS), TrackerSettings()
        final, live, peer = (
            score(scene, frames, ids)
            for ids in (
                identify(frames, settings),
                identify(frames, settings, live=True),
                byte_track(frames),
            )
        )
        rows.append(
            {
                "Scene": scene + " †" * (scene not in CHECKED),
                "People": final.people,
                "IDs": final.ids,
                "IDF1": f"{final.idf1:.1f}",
                "HOTA": f"{final.hota:.1f}",
                "IDF1, live": f"{live.idf1:.1f}",
                "ByteTrack's IDF1 (IDs)": f"{peer.idf1:.1f} ({peer.ids})",
            }
        )
    publish("tracking", table(rows))


def choices() -> None:
    rows = []
    for detector, model, fps in CHOICES:
        row = {"Detector": f"`{detector}`", "Model": f"`{model}`", "Frames/s": f"{fps:g}"}
        for scene in WHOLE:
            frames = detected(scene, detector, model, fps)
            found = score(scene, frames, identify(frames, TrackerSettings(), model))
            row[scene] = f"{found.idf1:.1f} ({found.ids})"
        rows.append(row)
    publish("tracking-choices", table(rows))


if __name__ == "__main__":
    choices() if "--choices" in sys.argv else scenes()

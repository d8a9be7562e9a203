"""Visits against the truth, and a month's count timed: `python -m benchmarks.visits`.

Each camera is indexed by itself, in one piece or in clips, as a recorder saves them.
"""

from __future__ import annotations

import math
import tempfile
import time
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.report import publish, table
from benchmarks.scenes import SCENES, detected
from reid_sdk import Gallery, ReIdentifier
from reid_sdk.gallery import NewEntry, Source
from reid_sdk.indexing.appearances import Stretch
from reid_sdk.indexing.recordings import commit
from reid_sdk.video.detectors import PREFERRED
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.recordings import Recording
from reid_sdk.visits import count_visits

RATES = {"Terrace": 25, "PETS09, split": 7}
CLIPS = {"Whole recordings": math.inf, "Clips of 30 s": 30}
APPEARANCES, EACH, CAMERAS, DAY, MORNING = 100_000, 4, 8, 86400, 1_777_626_000


def fill(gallery: Gallery) -> None:
    """A month, in which each person passes four of eight cameras."""
    random = np.random.default_rng(0)

    def person(arrival: float) -> list[NewEntry]:
        look = random.standard_normal(gallery.model.manifest.dimension)
        span = {"source": "/made-up.mp4", "offset": 5, "first": 0, "last": 20}
        return [
            NewEntry(look, None, "indexed", f"camera {camera}", arrival + 30 * at, **span)
            for at, camera in enumerate(random.integers(CAMERAS, size=EACH))
        ]

    gallery.write_people([*map(person, MORNING + 30 * DAY * random.random(APPEARANCES // EACH))])


def truth(scene: str) -> str:
    """Someone is truly in view on each frame where any camera's truth has their box."""
    seen = np.unique(np.vstack([one.truth[:, :2] for one in SCENES[scene]().values()]), axis=0)
    seconds = np.unique(seen[:, 1], return_counts=True)[1] / RATES[scene]
    return f"{len(seconds)}, {np.median(seconds):.0f} s"


def counted(scene: str, seconds: float) -> str:
    frames = detected(scene, PREFERRED, "default", DEFAULT_FPS)
    boxes = {(one.camera, one.number): Detections(*one.boxes[:2]) for one in frames}
    with ReIdentifier() as reid:
        for name, camera in SCENES[scene]().items():
            for at, clip in groupby(camera.frames(DEFAULT_FPS), lambda one: one.offset // seconds):
                source = Source(f"/{name}/{at}", 0, 0)
                stretch = Stretch(
                    reid, Recording(camera.path, name, MORNING), source.path, None, []
                )
                for frame in clip:
                    stretch.add(frame, boxes[name, frame.number])
                commit(reid.gallery, stretch, source)
        visits = count_visits(reid.gallery)
    return f"{visits.visitors}, {visits.median_seconds:.0f} s"


def main() -> None:
    rows = [
        {"Scene": scene, "Truth": truth(scene)}
        | {name: counted(scene, seconds) for name, seconds in CLIPS.items()}
        for scene in RATES
    ]
    publish("visits", table(rows))
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder, "month.db")) as opened:
        fill(opened)
        for name, period in {"The month": (), "One day": (MORNING, MORNING + DAY)}.items():
            start = time.process_time()
            visitors = count_visits(opened, *period, zone="Europe/Paris").visitors
            print(f"{name}: {visitors:,} visitors in {time.process_time() - start:.2f} s of CPU")


if __name__ == "__main__":
    main()

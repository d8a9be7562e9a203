"""Eight cameras with 20 people each, detection and decoding apart.

`python -m benchmarks.tracker_speed`
"""

from __future__ import annotations

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.report import hardware, publish, table
from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure

CAMERAS, PEOPLE, RATE, SECONDS = 8, 20, 30, 10
FIGURE = Size(400, 160)


def crowd(camera: int) -> tuple[np.ndarray, np.ndarray]:
    """A 1080p frame in which nobody is hidden, which is when the most is embedded."""
    frame, boxes = np.full((1080, 1920, 3), 128, np.uint8), []
    for at in range(PEOPLE):
        x, y = 20 + 188 * (at % 10), 80 + 500 * (at // 10)
        boxes.append((x, y, x + FIGURE.width, y + FIGURE.height))
        figure = draw_figure(camera * PEOPLE + at, camera, size=FIGURE)
        frame[y : y + FIGURE.height, x : x + FIGURE.width] = figure
    return frame, np.array(boxes, np.float32)


def frames_a_second(crowds: list[tuple[np.ndarray, np.ndarray]], *, own_ids: bool) -> float:
    """Everyone is new at the start, so this is the cost when people stay for `SECONDS`."""
    together, ids = threading.Barrier(CAMERAS), np.arange(PEOPLE) if own_ids else None

    def watch(camera: int) -> None:
        frame, boxes = crowds[camera]
        for at in range(RATE * SECONDS):
            if at % RATE == 0:
                together.wait()
            swayed = boxes + 8 * np.sin(at / 10)
            tracker.update(str(camera), frame, swayed, time=at / RATE, track_ids=ids)

    with tempfile.TemporaryDirectory() as folder, ReIdentifier(gallery=Path(folder, "g")) as reid:
        tracker = MultiCameraTracker(reid)
        tracker.update("warm-up", crowds[0][0], [], time=0)
        start = time.perf_counter()
        with ThreadPoolExecutor(CAMERAS) as pool:
            list(pool.map(watch, range(CAMERAS)))
        tracker.finish()
        return CAMERAS * RATE * SECONDS / (time.perf_counter() - start)


def main() -> None:
    crowds = [crowd(camera) for camera in range(CAMERAS)]
    rows = [
        {"Boxes matched by": name, "Frames/s": f"{frames_a_second(crowds, own_ids=own_ids):,.0f}"}
        for name, own_ids in (
            ("The tracker's own association", False),
            ("The caller's `track_ids`", True),
        )
    ]
    publish("tracker-speed", f"{table(rows)}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()

"""Thirty simulated days of visitors, on Linux: `python -m benchmarks.tracker_month`."""

from __future__ import annotations

import os
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.report import hardware, publish, table
from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure

DAYS, SHOWN, VISITS, FRAMES = 30, (1, 2, 10, 20, 30), 120, 3  # visits a day, and frames of each
FIGURES, REGULARS = 200, 4
BOX = np.array([[200, 100, 264, 228]], np.float32)


def main() -> None:
    figures = [draw_figure(person, size=Size(128, 64)) for person in range(FIGURES)]
    frame, rows = np.full((360, 640, 3), 128, np.uint8), []
    strangers, regulars = cycle(figures[REGULARS:]), cycle(figures[:REGULARS])
    with tempfile.TemporaryDirectory() as folder, ReIdentifier(gallery=Path(folder, "g")) as reid:
        reid.enroll("ana", figures[0])
        tracker = MultiCameraTracker(reid)
        for day in range(1, DAYS + 1):
            spent = []
            for visit in range(VISITS):
                frame[100:228, 200:264] = next(regulars if visit % 2 else strangers)
                for at in range(FRAMES):
                    start, now = time.process_time(), (day + visit / VISITS) * 86400 + at / 5
                    tracker.update(f"camera {visit % 3}", frame, BOX, time=now)
                    spent.append(time.process_time() - start)
            tracker.events()
            if day in SHOWN:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                rows.append(
                    {
                        "Day": day,
                        "Entries": len(reid.gallery),
                        "Gallery, MB": f"{Path(folder, 'g').stat().st_size / 1e6:.2f}",
                        "Memory, MB": f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.0f}",
                        "Median update, CPU ms": f"{1e3 * np.median(spent):.1f}",
                    }
                )
    publish("tracker-month", f"{table(rows)}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()

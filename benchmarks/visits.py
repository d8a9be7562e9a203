"""Visits against the truth: `python -m benchmarks.visits [GALLERY TRUTH... --rate R]`.

With no arguments, it times a gallery of 100,000 made-up appearances.
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk import Gallery
from reid_sdk.cli.run import run_command
from reid_sdk.datasets.mot import read_mot
from reid_sdk.gallery import NewEntry
from reid_sdk.visits import count_visits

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


def against_truth(gallery: Gallery, truths: list[Path], rate: float) -> None:
    """Someone is truly in view on each frame where any camera's truth has their box."""
    seen = np.unique(np.vstack([read_mot(truth)[:, :2] for truth in truths]), axis=0)
    seconds = np.unique(seen[:, 1], return_counts=True)[1] / rate
    print(f"Truly: {len(seconds)} people, median {np.median(seconds):.1f} s")
    for least in (0, 10):
        found = count_visits(gallery, min_seconds=least)
        print(f"From {least} s: {found.visitors} people, median {found.median_seconds:.1f} s")


def main(
    gallery: Annotated[Path | None, typer.Argument()] = None,
    truths: Annotated[list[Path] | None, typer.Argument()] = None,
    rate: float = 25,
) -> None:
    if gallery and truths:
        with Gallery(gallery, create=False) as opened:
            return against_truth(opened, truths, rate)
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder, "month.db")) as opened:
        fill(opened)
        for name, period in {"The month": (), "One day": (MORNING, MORNING + DAY)}.items():
            start = time.process_time()
            visitors = count_visits(opened, *period, zone="Europe/Paris").visitors
            print(f"{name}: {visitors:,} visitors in {time.process_time() - start:.2f} s of CPU")
    return None


if __name__ == "__main__":
    run_command(main)

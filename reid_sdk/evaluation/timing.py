"""How fast a model embeds on this machine."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid_sdk.errors import ImageError
from reid_sdk.images import Size, encode_jpeg, find_images
from reid_sdk.images.figures import draw_figure
from reid_sdk.reidentifier import ReIdentifier

FILES = 512


class Timing(NamedTuple):
    input: str  # "files" or "boxes"
    crops: int
    ms: float
    crops_per_second: int


def median_seconds(call: Callable[[], object], budget: float) -> float:
    """Warm up, and then repeat for about `budget` seconds."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def drawn_frame(people: int) -> tuple[np.ndarray, np.ndarray]:
    """A 1080p frame with figures 120 to 480 pixels tall, and their boxes."""
    rng, frame, boxes = np.random.default_rng(0), np.full((1080, 1920, 3), 128, np.uint8), []
    for person in range(people):
        height = int(rng.integers(120, 480))
        width = round(0.4 * height)
        y, x = rng.integers((1080 - height, 1920 - width))
        frame[y : y + height, x : x + width] = draw_figure(person, size=Size(height, width))
        boxes.append((x, y, x + width, y + height))
    return frame, np.array(boxes, np.float32)


def time_embedding(reid: ReIdentifier, folder: Path | None, seconds: float) -> list[Timing]:
    """Time crops from `folder`, or else drawn ones, and boxes in a frame, for `seconds` a job."""
    with tempfile.TemporaryDirectory() as scratch:
        files = list(islice(find_images(folder), FILES)) if folder else _drawn_files(Path(scratch))
        if not files:
            raise ImageError(f"no pictures in {folder}")
        frame, boxes = drawn_frame(50)
        jobs = [("files", n, partial(reid.embed, files[:n])) for n in (1, len(files))]
        jobs += [("boxes", n, partial(reid.embed_boxes, frame, boxes[:n])) for n in (1, 10, 50)]
        times = [(kind, count, median_seconds(job, seconds)) for kind, count, job in jobs]
    return [Timing(kind, count, 1000 * took, round(count / took)) for kind, count, took in times]


def _drawn_files(folder: Path) -> list[Path]:
    paths = [folder / f"{person}.jpg" for person in range(FILES // 8)]
    for person, path in enumerate(paths):
        path.write_bytes(encode_jpeg(draw_figure(person, size=Size(128, 64))))
    return paths * 8

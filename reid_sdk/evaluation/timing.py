"""How fast a model embeds on this machine."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import numpy as np

from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure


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

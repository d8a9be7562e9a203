"""Videos of drawn people, with their true boxes in place of a detector's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from reid_sdk.images import Size
from reid_sdk.images.figures import HEIGHT, paint_figure
from reid_sdk.video.frames import Frame
from reid_sdk.visualize.annotate import annotate

FRAME, RATE = Size(432, 768), 10  # frames a second
SPEED, WIDTH = 140, 100  # of a person, in pixels a second and in pixels
HORIZON = 190
COLOURS = (((188, 196, 204), (128, 134, 142)), ((214, 196, 170), (120, 150, 135)))  # wall, ground


class Walk(NamedTuple):
    """One crossing of a camera's view."""

    person: int
    start: float  # seconds
    top: int  # the greater, the nearer
    leftwards: bool = False

    def left_at(self, seconds: float) -> int | None:
        way, room = round(SPEED * (seconds - self.start)), FRAME.width - WIDTH
        if not 0 <= way <= room:
            return None
        return room - way if self.leftwards else way


def film(path: Path, camera: int, walks: Sequence[Walk], seconds: int) -> Path:
    """Write the video. Return its boxes and IDs, which are written beside it as MOT text."""
    scene, boxes = _scene(camera), []

    def frames() -> Iterator[Frame]:
        for at in range(seconds * RATE):
            picture = scene.copy()
            for walk in sorted(walks, key=lambda walk: walk.top):
                if (left := walk.left_at(at / RATE)) is not None:
                    step = abs(np.sin(left / 30))
                    pose = round(8 + 14 * step), round(26 + 10 * step)
                    paint_figure(picture, walk.person, left + WIDTH // 2, walk.top, *pose)
                    boxes.append((at + 1, walk.person, left, walk.top, WIDTH, HEIGHT, 1))
            yield Frame(cv2.blur(picture, (3, 3)), at + 1, at / RATE)

    annotate(frames(), [], path)
    np.savetxt(path.with_suffix(".txt"), boxes, "%d", ",")
    return path.with_suffix(".txt")


def snapshot(person: int, camera: int) -> np.ndarray:
    """The crop that someone would cut from a screenshot."""
    picture, left, top = _scene(camera), 300, 140
    paint_figure(picture, person, left + WIDTH // 2, top, stride=15, swing=30)
    return cv2.blur(picture, (3, 3))[top : top + HEIGHT, left : left + WIDTH]


def _scene(camera: int) -> np.ndarray:
    wall, ground = COLOURS[camera % len(COLOURS)]
    scene = np.full((*FRAME, 3), wall, np.uint8)
    scene[HORIZON:] = ground
    seam = [round(0.92 * part) for part in ground]
    for x in range(-2 * FRAME.width, 3 * FRAME.width, 200):  # paving, in perspective
        far = (x + FRAME.width // 2) // 2
        cv2.line(scene, (far, HORIZON), (x, FRAME.height), seam, 2, cv2.LINE_AA)
    return scene

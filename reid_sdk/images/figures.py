"""Drawn people, for the demo and for checks that must run with no real pictures."""

from __future__ import annotations

import cv2
import numpy as np

from reid_sdk.images import Size

HEIGHT, WIDTH = 256, 128
SKINS = ((150, 180, 225), (110, 150, 200), (70, 100, 150), (45, 65, 100))


def draw_figure(
    person: int, camera: int = 0, shot: int = 0, size: Size | None = None
) -> np.ndarray:
    """A BGR crop. `person` sets the clothes, `camera` the light and ground, `shot` the pose."""
    scene = np.random.default_rng([2, camera])
    pose = np.random.default_rng([3, person, camera, shot])
    ground = scene.uniform(90, 170) + scene.uniform(-12, 12, 3)
    shade = np.linspace(1.1, 0.85, HEIGHT)[:, None, None]
    picture = (ground * shade).astype(np.uint8).repeat(WIDTH, axis=1)
    x, y = WIDTH // 2 + int(pose.integers(-6, 7)), int(pose.integers(-4, 5))
    stride, swing = int(pose.integers(8, 22)), int(pose.integers(26, 36))
    paint_figure(picture, person, x, y, stride, swing)
    light = scene.uniform(0.85, 1.1) * scene.uniform(0.96, 1.04, 3)
    noise = 3 * pose.standard_normal((HEIGHT, WIDTH), np.float32)
    planes = cv2.split(cv2.GaussianBlur(picture, (0, 0), 1.2))  # NumPy is slow along an axis of 3
    lit = (plane * gain + noise for plane, gain in zip(planes, light, strict=True))
    picture = cv2.merge([plane.clip(0, 255).astype(np.uint8) for plane in lit])
    return (
        picture if size is None else cv2.resize(picture, size[::-1], interpolation=cv2.INTER_AREA)
    )


def paint_figure(picture: np.ndarray, person: int, x: int, y: int, stride: int, swing: int) -> None:
    """`HEIGHT` tall from `y` down, with feet and hands `stride` and `swing` either side of `x`."""
    clothes = np.random.default_rng([1, person])
    top, legs, shoes, trim = (_colour(clothes) for _ in range(4))
    skin, hair = SKINS[clothes.integers(len(SKINS))], clothes.integers(15, 70, 3).tolist()
    striped, short_sleeves, shorts, has_bag = clothes.random(4) < 0.35
    for side in (-1, 1):
        hip, foot = (x + side * 10, y + 135), (x + side * stride, y + 232)
        knee = ((hip[0] + foot[0]) // 2, y + 182)
        cv2.line(picture, knee, foot, skin if shorts else legs, 16, cv2.LINE_AA)
        cv2.line(picture, hip, knee, legs, 22, cv2.LINE_AA)
        cv2.ellipse(picture, (foot[0], y + 240), (12, 7), 0, 0, 360, shoes, -1, cv2.LINE_AA)
        shoulder, elbow = (x + side * 22, y + 58), (x + side * 30, y + 96)
        hand = (x + side * swing, y + 134)
        cv2.line(picture, elbow, hand, skin if short_sleeves else top, 11, cv2.LINE_AA)
        cv2.line(picture, shoulder, elbow, top, 14, cv2.LINE_AA)
    cv2.rectangle(picture, (x - 23, y + 50), (x + 23, y + 134), top, -1)
    for row in range(y + 62, y + 130, 20) if striped else ():
        cv2.rectangle(picture, (x - 23, row), (x + 23, row + 7), trim, -1)
    if has_bag:
        cv2.line(picture, (x - 18, y + 52), (x + 24, y + 120), trim, 4, cv2.LINE_AA)
        cv2.rectangle(picture, (x + 14, y + 116), (x + 40, y + 146), trim, -1)
    cv2.ellipse(picture, (x, y + 31), (14, 18), 0, 0, 360, skin, -1, cv2.LINE_AA)
    cv2.ellipse(picture, (x, y + 26), (15, 15), 0, 180, 360, hair, -1, cv2.LINE_AA)


def _colour(rng: np.random.Generator) -> list[int]:
    hsv = np.array([[rng.integers((0, 30, 40), (180, 230, 240))]], np.uint8)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].tolist()

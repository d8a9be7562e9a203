"""The one way that a picture is brought to a model's input size."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from reid_sdk.images.decode import Image, decode

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of RGB in 0-1


class Size(NamedTuple):
    height: int
    width: int


def resize(picture: np.ndarray, size: Size, out: np.ndarray | None = None) -> np.ndarray:
    """Stretch a picture to `size`, without aliasing when it shrinks.

    Bilinear interpolation skips pixels past a factor of two, and area averaging is several times
    slower. So a large picture goes to a power of two times the size, and is then halved in steps.
    """
    height, width = size
    while picture.shape[0] > 2 * height or picture.shape[1] > 2 * width:
        step = (_half_way(picture.shape[1], width), _half_way(picture.shape[0], height))
        picture = cv2.resize(picture, step)
    return cv2.resize(picture, (width, height), dst=out)


def _half_way(length: int, target: int) -> int:
    """The largest `target * 2**n` that is under `length`, and at least `target`."""
    return target << max(0, ((length - 1) // target).bit_length() - 1)


def load_crops(images: Sequence[Image], size: Size, out: np.ndarray | None = None) -> np.ndarray:
    """Decode and resize pictures into one (N, H, W, 3) BGR array, on every core."""
    crops = np.empty((len(images), *size, 3), np.uint8) if out is None else out
    chunk = 64

    def fill(start: int) -> None:
        for at in range(start, min(start + chunk, len(images))):
            resize(decode(images[at], label=f"image {at}"), size, crops[at])

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, len(images), chunk)))
    return crops


def to_model_input(crops: np.ndarray) -> np.ndarray:
    """(N, H, W, 3) uint8 BGR to what a model file takes: (N, 3, H, W) float32 RGB in 0-1."""
    return np.ascontiguousarray(crops[..., ::-1].transpose(0, 3, 1, 2), np.float32) / 255


def shrink(picture: np.ndarray, side: int) -> np.ndarray:
    """In its own shape, with no side over `side`. One that fits is returned as it is."""
    height, width = picture.shape[:2]
    if (scale := side / max(height, width)) >= 1:
        return picture
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)

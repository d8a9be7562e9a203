"""Telling a whole scene from the crop of one person, by its shape."""

from __future__ import annotations

import math

import numpy as np

from reid_sdk.errors import ImageError

SHAPES = (  # the least width in pixels, and the range of width over height
    (160, 1.2, math.inf),  # a camera's frame
    (320, 0.74, math.inf),  # a square one
    (320, 0.56, 0.565),  # an upright one, of 9:16
    (480, 0.55, math.inf),  # an upright photograph
    (720, 0.44, 0.475),  # a phone's screen
)


def is_scene(picture: np.ndarray) -> bool:
    height, width = picture.shape[:2]
    return any(width >= least and low <= width / height <= high for least, low, high in SHAPES)


def refuse_scene(picture: np.ndarray, label: str) -> None:
    """A scene's embedding describes its background, and so matches every frame of that camera."""
    if is_scene(picture):
        height, width = picture.shape[:2]
        raise ImageError(
            f"{label}: {width}x{height} is the shape of a whole scene; cut out one person, "
            "or if it is a crop already, scale it to under 160 pixels across"
        )

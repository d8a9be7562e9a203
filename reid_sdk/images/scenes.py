"""Telling a whole scene from the crop of one person, by its shape."""

from __future__ import annotations

import numpy as np

from reid_sdk.errors import ImageError

# The least width in pixels, and width over height: a camera's frame, and an upright photograph.
SHAPES = ((160, 1.2), (480, 0.55))


def is_scene(picture: np.ndarray) -> bool:
    height, width = picture.shape[:2]
    return any(width >= least and width >= ratio * height for least, ratio in SHAPES)


def refuse_scene(picture: np.ndarray, label: str) -> None:
    """A scene's embedding describes its background, and so matches every frame of that camera."""
    if is_scene(picture):
        height, width = picture.shape[:2]
        raise ImageError(
            f"{label}: {width}x{height} is the shape of a whole scene; cut out one person, "
            "or if it is a crop already, scale it to under 160 pixels across"
        )

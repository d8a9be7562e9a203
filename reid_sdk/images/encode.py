"""BGR arrays to the bytes of a file."""

from __future__ import annotations

import cv2
import numpy as np
import simplejpeg


def encode_jpeg(picture: np.ndarray, quality: int = 85) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(picture), quality, "BGR", "420")


def encode_bmp(picture: np.ndarray) -> bytes:
    return cv2.imencode(".bmp", picture)[1].tobytes()


def encode_png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()

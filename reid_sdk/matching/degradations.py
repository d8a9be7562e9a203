"""The ways in which a camera degrades a picture, for measuring what each does to a model."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

# Takes a BGR crop and a strength from 0 to 1. It is the same for everyone, as one camera's is.
type Degradation = Callable[[np.ndarray, float], np.ndarray]


def _grey(crop: np.ndarray, strength: float) -> np.ndarray:
    mix = np.array([0.3 - 0.3 * strength, 0.6 - 0.5 * strength, 0.1 + 0.8 * strength])
    return cv2.transform(crop, np.tile(mix, (3, 1)))


def _infrared(crop: np.ndarray, strength: float) -> np.ndarray:
    """Most dyes are pale under a night camera's lamp, and the background is dark."""
    grey = _blur(_grey(crop, 1), 0.3 * strength).astype(np.float32)
    body = np.hanning(crop.shape[1])[:, None] * np.hanning(crop.shape[0])[:, None, None] ** 0.3
    return _noisy(grey * (1 - 0.6 * strength) + (40 + 110 * strength) * body, 3)


def _thermal(crop: np.ndarray, strength: float) -> np.ndarray:
    """The body is bright, with no colour and little texture."""
    grey = _blur(_grey(crop, 0.3), 0.5 * strength)
    ground = np.median(grey[:, [0, -1]], axis=1, keepdims=True)
    return _noisy(50 + 2 * np.abs(grey - ground), 2)


def _shrink(crop: np.ndarray, strength: float) -> np.ndarray:
    height = round(40 - 26 * strength)
    return cv2.resize(crop, (height // 2, height), interpolation=cv2.INTER_AREA)


def _blur(crop: np.ndarray, strength: float) -> np.ndarray:
    return cv2.GaussianBlur(crop, (0, 0), len(crop) * (0.005 + 0.04 * strength))


def _smear(crop: np.ndarray, strength: float) -> np.ndarray:
    return cv2.blur(crop, (1 + round(crop.shape[1] * (0.1 + 0.3 * strength)), 1))


def _compress(crop: np.ndarray, strength: float) -> np.ndarray:
    quality = [cv2.IMWRITE_JPEG_QUALITY, round(16 - 13 * strength)]
    data = cv2.imencode(".jpg", cv2.resize(crop, (48, 96)), quality)[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def _tint(crop: np.ndarray, strength: float) -> np.ndarray:
    """A lamp of one colour, whose hue follows the strength."""
    gains = 0.75 + 0.4 * np.cos(2 * np.pi * (strength + np.arange(3) / 3))
    return _noisy((crop / 2 + _grey(crop, 0.3) / 2) * gains, 2)


def _hide(crop: np.ndarray, strength: float) -> np.ndarray:
    hidden = crop.copy()
    hidden[round(len(crop) * (0.7 - 0.3 * strength)) :] = 40 + 160 * strength
    return hidden


def _drown(crop: np.ndarray, strength: float) -> np.ndarray:
    """A sensor at its highest gain, with less and less to see."""
    noise = np.random.default_rng(int(crop.sum())).normal(0, 30 + 40 * strength, crop.shape)
    return (120 + (crop - 120.0) * 0.6 * (1 - strength) + noise).clip(0, 255).astype(np.uint8)


def _noisy(picture: np.ndarray, level: float) -> np.ndarray:
    noise = np.random.default_rng(int(picture.sum())).normal(0, level, (*picture.shape[:2], 1))
    return (picture + noise).clip(0, 255).astype(np.uint8)


DEGRADATIONS: dict[str, Degradation] = {
    "grey": _grey,
    "infrared": _infrared,
    "thermal": _thermal,
    "small": _shrink,
    "blurred": _blur,
    "smeared": _smear,
    "compressed": _compress,
    "tinted": _tint,
    "hidden": _hide,
    "dark": lambda crop, strength: _noisy(crop * (0.4 - 0.3 * strength), 4),
    "bright": lambda crop, strength: _noisy(crop * (1.5 + 2 * strength) + 30, 1),
    "hazy": lambda crop, strength: _noisy(150 + (crop - 150.0) * (0.5 - 0.35 * strength), 1),
    "noisy": lambda crop, strength: _noisy(crop, 12 + 30 * strength),
    "upper": lambda crop, strength: crop[: round(len(crop) * (0.7 - 0.35 * strength))],
    "lower": lambda crop, strength: crop[round(len(crop) * (0.3 + 0.35 * strength)) :],
    "blank": lambda crop, strength: _noisy(crop * 0.02 + 250 * strength**2, 1),
    "flat": lambda crop, strength: np.full_like(crop, round(255 * strength**2)),
    "drowned": _drown,
}

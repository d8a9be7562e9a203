"""What a detector is, and what those that run a network share."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from reid_sdk.backends import Backend, parse_device
from reid_sdk.video.frames import Frame

log = logging.getLogger(__name__)

LOWEST_SCORE = 0.1  # a faint box can still carry a track through a crowd
SAME_BOX = 0.6  # IoU
PADDING = 114


class Detections(NamedTuple):
    xyxy: np.ndarray  # (N, 4) in the frame's pixels
    scores: np.ndarray  # (N,) from 0 to 1, where half and more is a person


type Detector = Callable[[Frame], Detections]


def on_cpu(graph: Any, device: str, *, rgb: bool = False, white: float = 255) -> Backend:
    """For a network that only OpenVINO can read."""
    from reid_sdk.backends.openvino import FrameBackend

    return FrameBackend(graph, rgb=rgb, white=white, bf16=device == "cpu-bf16")


def note_cpu_only(name: object, device: str) -> None:
    if device != "auto" and not parse_device(device)[0].startswith("cpu"):
        log.warning(
            "The detector %s runs only on the CPU. For %s, choose yolox-s or an ONNX file.",
            name,
            device,
        )


def letterbox(picture: np.ndarray, used: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """A batch of one, with the picture resized into its top left. Sizes are width and height."""
    padded = np.full((1, *size[::-1], 3), PADDING, np.uint8)
    padded[0, : used[1], : used[0]] = cv2.resize(picture, used)
    return padded


def corners(centred: np.ndarray) -> np.ndarray:
    """(x, y, width, height) about the centre, to (x1, y1, x2, y2)."""
    return np.hstack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def within(xyxy: np.ndarray, scores: np.ndarray, picture: np.ndarray) -> Detections:
    """Clipped to the picture, and without boxes that are faint or lie outside it."""
    xyxy = xyxy.astype(np.float64).clip(0, picture.shape[1::-1] * 2)
    kept = (scores >= LOWEST_SCORE) & (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)
    return Detections(xyxy[kept], scores[kept].astype(np.float64))


def best_boxes(xyxy: np.ndarray, scores: np.ndarray, picture: np.ndarray) -> Detections:
    """The same, and without repeats."""
    xyxy, scores = within(xyxy, scores, picture)
    sized = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
    rows = np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, SAME_BOX), np.intp)
    return Detections(xyxy[rows], scores[rows])

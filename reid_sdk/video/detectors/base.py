"""What a detector is, and what those that run a network share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from reid_sdk.errors import ModelError
from reid_sdk.video.frames import Frame

LOWEST_SCORE = 0.1  # a faint box can still carry a track through a crowd
SAME_BOX = 0.6  # IoU


class Found(NamedTuple):
    xyxy: np.ndarray  # (N, 4) in the frame's pixels
    scores: np.ndarray  # (N,) from 0 to 1, where half and more is a person


Detector: TypeAlias = Callable[[Frame], Found]


def fetch(repository: str, file: str) -> Path:
    """Only the first use needs a network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # the hub's client passes on its HTTP library's errors too
        raise ModelError(
            f"cannot download the detector {repository} from the Hugging Face hub: check the "
            "connection, or give --detector another name (yolox, detr) or your own ONNX file"
        ) from error


def compile_graph(graph: Any) -> Any:
    import openvino as ov

    from reid_sdk.backends.openvino import SETTINGS

    return ov.Core().compile_model(graph, "CPU", SETTINGS | {"PERFORMANCE_HINT": "LATENCY"})


def corners(centred: np.ndarray) -> np.ndarray:
    """(x, y, width, height) about the centre, to (x1, y1, x2, y2)."""
    return np.hstack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def best_boxes(xyxy: np.ndarray, scores: np.ndarray, picture: np.ndarray) -> Found:
    """Without faint boxes and repeats, and clipped to the picture."""
    kept = (scores >= LOWEST_SCORE) & np.isfinite(xyxy).all(axis=1)
    xyxy = xyxy[kept].astype(np.float64).clip(0, picture.shape[1::-1] * 2)
    scores = scores[kept].astype(np.float64)
    sized = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
    rows = np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, SAME_BOX), np.intp)
    return Found(xyxy[rows], scores[rows])

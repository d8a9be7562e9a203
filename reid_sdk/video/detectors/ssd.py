"""An Open Model Zoo SSD. It takes BGR in 0-255, and gives rows of image, label, score and box."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
import openvino as ov

from reid_sdk.errors import ModelError, one_line
from reid_sdk.video.detectors.base import Detections, letterbox, note_cpu_only, on_cpu, within
from reid_sdk.video.frames import Frame

# The files name no classes. Intel's pages give these, for its networks that find other things too.
PERSON_LABELS = {
    r"pedestrian-and-vehicle-detector-adas-0001": 2,
    r"person-vehicle-bike-detection-200[012]": 1,
    r"person-vehicle-bike-detection-crossroad-0078": 1,
    r"person-vehicle-bike-detection-crossroad-1016": 2,
}
# A frame of an ordinary shape is stretched, as in training. Stretching others loses up to 20 of AP.
NARROWEST, WIDEST = 5 / 4, 16 / 9


class Ssd:
    def __init__(self, path: Path, device: str = "auto") -> None:
        if not (weights := path.with_suffix(".bin")).is_file():
            raise ModelError(f"{path}: its weights, {weights.name}, are not beside it")
        note_cpu_only(path.stem, device)
        try:
            graph = ov.Core().read_model(path, weights)
            self._label = _person_label(graph, path)
            self._size = _size(graph, path)
            self._backend = on_cpu(graph, device)
        except RuntimeError as error:
            reason = one_line(error)[-200:]
            raise ModelError(f"{path}: OpenVINO cannot run it as a detector: {reason}") from error

    def __call__(self, frame: Frame) -> Detections:
        picture, (across, down) = frame.picture, self._size
        height, width = picture.shape[:2]
        narrowest, widest = min(NARROWEST, across / down), max(WIDEST, across / down)
        padded = max(width, narrowest * height), max(height, width / widest)
        used = math.ceil(across * width / padded[0]), math.ceil(down * height / padded[1])
        rows = self._backend.run(letterbox(picture, used, self._size))[0][0, 0]
        rows = rows[np.logical_and.accumulate(rows[:, 0] >= 0)]  # an image of -1 ends them
        if self._label is not None:
            rows = rows[rows[:, 1] == self._label]
        return within(rows[:, 3:] * (padded * 2), rows[:, 2], picture)


def _size(graph: ov.Model, path: Path) -> tuple[int, int]:
    """Width and height."""
    takes, gives = ([p.partial_shape for p in ports] for ports in (graph.inputs, graph.outputs))
    if not (
        len(takes) == len(gives) == 1
        and takes[0].is_static
        and takes[0].compatible(ov.PartialShape([1, 3, -1, -1]))
        and gives[0].compatible(ov.PartialShape([1, 1, -1, 7]))
    ):
        raise ModelError(
            f"{path}: an SSD takes (1, 3, H, W) and gives (1, 1, N, 7), but this takes "
            f"{', '.join(map(str, takes))} and gives {', '.join(map(str, gives))}; "
            "give a YOLO as an ONNX file"
        )
    return takes[0][3].get_length(), takes[0][2].get_length()


def _person_label(graph: ov.Model, path: Path) -> int | None:
    """None where every box is a person."""
    for name, label in PERSON_LABELS.items():
        if re.match(name, path.stem):
            return label
    for op in graph.get_ops():
        if op.get_type_name() == "DetectionOutput":
            # Each prior has four offsets, and a score for each class.
            offsets, scores = (np.prod(list(op.get_input_shape(at))) for at in (0, 1))
            classes = 4 * scores // offsets
            classes -= 0 <= op.get_attributes()["background_label_id"] < classes
            if classes > 1:
                raise ModelError(f"{path}: it finds {classes} classes, and none is known as people")
    return None

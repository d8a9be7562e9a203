"""A YOLO-style ONNX file whose class 0 is a person. Its output's shape tells its family."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import openvino as ov

from reid_sdk.errors import ModelError, one_line
from reid_sdk.images import Size, resize
from reid_sdk.video.detectors.base import Found, best_boxes, compile_graph, corners
from reid_sdk.video.frames import Frame

SIDE = 640  # for a file that takes any size
STRIDES = (8, 16, 32)
PADDING = 114
MOST_FINISHED = 1_000  # boxes from a file that picks its own


class Yolo:
    def __init__(self, path: Path, *, rgb: bool = False) -> None:
        """`rgb` is for a YOLOX file that does not take BGR, as the original does."""
        try:
            graph = ov.Core().read_model(path)
            shape = graph.input().get_partial_shape()
            if shape.rank != 4 or not shape[1].compatible(ov.Dimension(3)):
                raise ModelError(f"{path}: a detector takes (1, 3, H, W), not {shape}")
            height, width = (s.get_length() if s.is_static else SIDE for s in list(shape)[2:])
            graph.reshape([1, 3, height, width])
            self._model, self._size = compile_graph(graph), Size(height, width)
            blank = self._model(np.zeros((1, 3, height, width), np.float32))[0]
        except RuntimeError as error:
            reason = one_line(error)[-200:]
            raise ModelError(f"{path}: OpenVINO cannot run it as a detector: {reason}") from error
        self._cells = np.array(  # x, y and stride
            [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
        )
        self._family = self._recognise(blank)
        if self._family is None:
            raise ModelError(
                f"{path}: its output {blank.shape} is not that of YOLOX, YOLOv5, YOLOv8 or a YOLO "
                "with its own suppression"
            )
        self._rgb = rgb or self._family != "yolox"

    def __call__(self, frame: Frame) -> Found:
        picture = frame.picture
        scale = min(np.divide(self._size, picture.shape[:2]))
        height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
        padded = np.full((*self._size, 3), PADDING, np.uint8)
        padded[:height, :width] = resize(picture, Size(height, width))
        planes = (padded[..., ::-1] if self._rgb else padded).transpose(2, 0, 1)[None]
        planes = np.ascontiguousarray(planes, np.float32)
        rows = self._model(planes if self._family == "yolox" else planes / 255)[0][0]
        xyxy, scores = self._read(rows.astype(np.float32))
        return best_boxes(xyxy / scale, scores, picture)

    def _recognise(self, blank: np.ndarray) -> str | None:
        if blank.ndim != 3:
            return None
        cells, (_, rows, columns) = len(self._cells), blank.shape
        if columns == cells and rows > 4:
            return "v8"
        if rows == 3 * cells and columns > 5:
            return "v5"
        if rows == cells and columns > 5:  # YOLOX leaves its boxes as offsets from each cell
            return "yolox" if np.median(blank[0, :, :2]) < STRIDES[0] else None
        return "finished" if rows <= MOST_FINISHED and columns == 6 else None

    def _read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._family == "finished":  # x1, y1, x2, y2, score, class
            return rows[:, :4], rows[:, 4] * (rows[:, 5] == 0)
        if self._family == "v8":  # x, y, width, height, each class
            return corners(rows.T), rows[4]
        boxes = rows[:, :4]  # and then objectness, and each class
        if self._family == "yolox":
            offsets, sizes = boxes[:, :2] + self._cells[:, :2], np.exp(boxes[:, 2:].clip(max=10))
            boxes = np.hstack([offsets, sizes]) * self._cells[:, 2:]
        return corners(boxes), rows[:, 4] * rows[:, 5]

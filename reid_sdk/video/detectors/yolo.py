"""A YOLO-style ONNX file. Its output's shape tells its family, and its `names` who is a person."""

from __future__ import annotations

import ast
import logging
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
from google.protobuf.message import DecodeError

from reid_sdk.backends import Network, open_backend
from reid_sdk.errors import ModelError, one_line
from reid_sdk.images import Size
from reid_sdk.model import dimensions
from reid_sdk.video.detectors.base import LOWEST_SCORE, Detections, best_boxes, corners, letterbox
from reid_sdk.video.frames import Frame

log = logging.getLogger(__name__)

SIDE = 640  # for a file that takes any size
STRIDES = ((8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64))  # the usual head, P2 and P6
MOST_FINISHED = 1_000  # boxes from a file that picks its own
FINISHED_COLUMNS = (6, 6 + 32, 6 + 17 * 3)  # a box alone, with a mask, or with a pose
PEOPLE = ("person", "persons", "people", "pedestrian", "pedestrians", "human")


class Yolo:
    def __init__(self, path: Path, device: str = "auto") -> None:
        self._path = path
        try:
            model = onnx.load(path, format="protobuf")
            self._people = _person_classes(model, path)
            self._size = _fix_ends(model, path)
            data = model.SerializeToString()
            shape = ov.Core().read_model(data).output().partial_shape
            self._family, self._cells = self._recognise([side.min_length for side in shape])
            raw = self._family == "yolox"  # Megvii trains on BGR in 0-255
            network = Network(data, str(path), self._size, rgb=not raw, white=255 if raw else 1)
            self._backend = open_backend(network, device)
            blank = self._backend.run(np.zeros((1, *self._size, 3), np.uint8))[0][0]
        except (RuntimeError, DecodeError, onnx.checker.ValidationError) as error:
            reason = one_line(error)[-200:]
            raise ModelError(f"{path}: cannot run it as a detector: {reason}") from error
        if raw and np.median(blank[:, :2]) >= self._cells[0, 2]:  # and not offsets from each cell
            raise self._unknown([1, *blank.shape])
        try:
            self._read(blank)
        except IndexError as error:
            raise ModelError(f"{path}: its names list more classes than it scores") from error

    def __call__(self, frame: Frame) -> Detections:
        picture = frame.picture
        scale = min(np.divide(self._size, picture.shape[:2]))
        height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
        padded = letterbox(picture, (width, height), self._size[::-1])
        xyxy, scores = self._read(self._backend.run(padded)[0][0])
        return best_boxes(xyxy / scale, scores, picture)

    def _recognise(self, shape: list[int]) -> tuple[str, np.ndarray]:
        """The family, and its cells' x, y and stride. A number of rows that varies is 0."""
        if len(shape) != 3:
            raise self._unknown(shape)
        _, rows, columns = shape
        for strides in STRIDES:
            cells = np.vstack([_cells(self._size, stride) for stride in strides])
            if columns == len(cells) and 4 < rows < MOST_FINISHED:
                return "v8", cells
            if rows in (len(cells), 3 * len(cells)) and columns > 5:
                return "yolox" if rows == len(cells) else "v5", cells
        if rows <= MOST_FINISHED and columns in FINISHED_COLUMNS:
            return "finished", cells
        raise self._unknown(shape)

    def _unknown(self, shape: list[int]) -> ModelError:
        return ModelError(
            f"{self._path}: its output {tuple(shape)} is not that of YOLOX, YOLOv5, YOLOv8 or a "
            "YOLO with its own suppression"
        )

    def _read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._family == "finished":  # x1, y1, x2, y2, score, class
            self._check_finished(rows)
            return rows[:, :4], rows[:, 4] * np.isin(rows[:, 5], self._people)
        if self._family == "v8":  # x, y, width, height, each class
            rows, scores = rows.T, rows[4 + self._people].max(axis=0)
        else:  # with objectness before the classes
            scores = rows[:, 4] * rows[:, 5 + self._people].max(axis=1)
        kept = scores >= LOWEST_SCORE
        boxes = rows[kept, :4]
        if self._family == "yolox":
            cells = self._cells[kept]
            offsets, sizes = boxes[:, :2] + cells[:, :2], np.exp(boxes[:, 2:].clip(max=10))
            boxes = np.hstack([offsets, sizes]) * cells[:, 2:]
        return corners(boxes), scores[kept]

    def _check_finished(self, rows: np.ndarray) -> None:
        """RT-DETR's rows can have the same shape, but hold a box in 0-1 and each class's score."""
        scored = rows[rows[:, 4:6].max(axis=1) >= LOWEST_SCORE, :4]
        if (rows[:, 5] % 1 > 0).any() or 0 < scored.max(initial=0) <= 1:
            raise ModelError(
                f"{self._path}: its rows are not x1, y1, x2, y2 in pixels, a score and a class; "
                "RT-DETR's are not supported"
            )


def _cells(size: Size, stride: int) -> np.ndarray:
    y, x = np.indices((size.height // stride, size.width // stride)).reshape(2, -1)
    return np.stack([x, y, np.full_like(x, stride)], axis=1)


def _person_classes(model: onnx.ModelProto, path: Path) -> np.ndarray:
    """Ultralytics' exporters list the classes, as in {0: 'ball', 1: 'person'}."""
    text = next((entry.value for entry in model.metadata_props if entry.key == "names"), "[]")
    try:
        listed = ast.literal_eval(text)
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
        names = {int(number): str(name) for number, name in pairs}
    except (ValueError, SyntaxError, TypeError) as error:
        raise ModelError(f"{path}: cannot read the class names in its metadata") from error
    people = [number for number, name in names.items() if name.strip().lower() in PEOPLE]
    if not people and len(names) > 1:
        log.warning("%s has no class named person, so %r is taken for it.", path, names.get(0))
    return np.array(people or [0])


def _fix_ends(model: onnx.ModelProto, path: Path) -> Size:
    """Make it take one float32 picture of a fixed size, and give its first output as float32."""
    graph, real = model.graph, onnx.TensorProto.FLOAT
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]  # old files list both
    shapes = [dimensions(value) for value in inputs]
    if [len(shape) for shape in shapes] != [4] or shapes[0][1] not in (0, 3) or not graph.output:
        raise ModelError(f"{path}: a detector takes (1, 3, H, W), not {shapes}")
    size = Size(*(side or SIDE for side in shapes[0][2:]))
    images, rows, kind = inputs[0].name, graph.output[0].name, inputs[0].type.tensor_type.elem_type
    graph.node.insert(0, onnx.helper.make_node("Cast", ["reid_sdk.frame"], [images], to=kind))
    graph.node.append(onnx.helper.make_node("Cast", [rows], ["reid_sdk.rows"], to=real))
    for field in ("input", "output", "value_info"):
        graph.ClearField(field)
    graph.input.append(onnx.helper.make_tensor_value_info("reid_sdk.frame", real, [1, 3, *size]))
    graph.output.append(onnx.helper.make_tensor_value_info("reid_sdk.rows", real, None))
    model.ir_version = max(model.ir_version, 4)  # the first whose constants need not be inputs
    return size

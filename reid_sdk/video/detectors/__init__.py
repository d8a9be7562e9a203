"""Finding people in a frame."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

from reid_sdk.errors import ModelError
from reid_sdk.video.detectors.base import Detector, fetch
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.detectors.still import WhenChanged
from reid_sdk.video.recordings import Recording

DEFAULT = "yolox"


def _yolox() -> Detector:
    from reid_sdk.video.detectors.yolo import Yolo

    path = fetch("opencv/object_detection_yolox", "object_detection_yolox_2022nov.onnx")
    return Yolo(path, rgb=True)  # as its publisher's own demo feeds it


def _detr() -> Detector:
    from reid_sdk.video.detectors.detr import Detr

    return Detr(fetch("facebook/detr-resnet-50", "model.safetensors"))


NAMED: dict[str, Callable[[], Detector]] = {"yolox": _yolox, "detr": _detr}


def open_detector(name: str = DEFAULT) -> Detector:
    """One of `NAMED`, or the path of a YOLO-style ONNX file."""
    if name in NAMED:
        return NAMED[name]()
    if not Path(name).is_file():
        raise ModelError(f"no detector {name!r}: give an ONNX file or one of {', '.join(NAMED)}")
    from reid_sdk.video.detectors.yolo import Yolo

    return Yolo(Path(name))


def detector_for_each(name: str) -> Callable[[Recording | None], Detector]:
    """A recording's own detections, or else one shared detector that loads when first needed."""
    shared = cache(open_detector)
    return lambda one: (
        MotDetections(one.detections) if one and one.detections else WhenChanged(shared(name))
    )

"""Finding people in a frame."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from reid_sdk.errors import ModelError, ReidError
from reid_sdk.model.download import DownloadError
from reid_sdk.video.detectors.base import Detections, Detector
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.detectors.named import NAMED, open_file
from reid_sdk.video.detectors.still import MotionGate
from reid_sdk.video.frames import Frame
from reid_sdk.video.recordings import Recording

__all__ = ["DEFAULT", "NAMED", "PREFERRED", "SUBSTITUTE", "detector_for_each", "open_detector"]

log = logging.getLogger(__name__)

DEFAULT = "default"  # PREFERRED, or SUBSTITUTE where that cannot be had
PREFERRED = "intel-0013"
SUBSTITUTE = "detr"


def open_detector(name: str = DEFAULT, device: str = "auto") -> Detector:
    """One of `NAMED`, a YOLO-style ONNX file, or an Open Model Zoo SSD's .xml file."""
    if name == DEFAULT:
        try:
            return NAMED[PREFERRED](device)
        except DownloadError as error:
            log.warning(
                "Using the slower detector %s, and not %s: %s", SUBSTITUTE, PREFERRED, error
            )
            name = SUBSTITUTE
    if name in NAMED:
        return NAMED[name](device)
    if not Path(name).is_file():
        names = ", ".join(NAMED)
        raise ModelError(f"no detector {name!r}: give an ONNX or .xml file, or one of {names}")
    return open_file(Path(name), device)


def detector_for_each(
    name: str = DEFAULT, device: str = "auto", *, min_score: float = 0, min_height: float = 0
) -> Callable[[Recording | None], Detector]:
    """A recording's own detections, or else one shared detector that loads when first needed.

    Boxes that score under `min_score`, or are under `min_height` pixels tall, are dropped.
    """
    if not 0 <= min_score <= 1:
        raise ReidError(f"the least score is from 0 to 1, not {min_score}")
    if not min_height >= 0:
        raise ReidError(f"the least height is a number of pixels, not {min_height}")
    shared = cache(open_detector)

    def each(recording: Recording | None) -> Detector:
        detector: Detector
        if recording and recording.detections:
            detector = MotDetections(recording.detections)
        else:
            detector = MotionGate(shared(name, device))
        return _at_least(detector, min_score, min_height) if min_score or min_height else detector

    return each


def _at_least(detector: Detector, score: float, height: float) -> Detector:
    def detect(frame: Frame) -> Detections:
        xyxy, scores = detector(frame)
        kept = (scores >= score) & (xyxy[:, 3] - xyxy[:, 1] >= height)
        return Detections(xyxy[kept], scores[kept])

    return detect

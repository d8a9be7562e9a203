"""The server's one detector, which is opened when it is first needed."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache

from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.video.detectors import open_detector
from reid_sdk.video.detectors.base import Detections, Detector
from reid_sdk.video.frames import Frame


def default_detector(device: str = "auto") -> Detector:
    """The extra is checked first, so that nothing is downloaded in vain."""
    with needs_extra("video", ModelError):
        import safetensors  # noqa: F401
    return open_detector(device=device)


class SharedDetector:
    def __init__(self, opener: Callable[[], Detector]) -> None:
        self._open, self._lock = cache(opener), threading.Lock()

    def __call__(self, frame: Frame) -> Detections:
        with self._lock:
            try:
                detector = self._open()
            except ModelError as error:
                raise ModelError(
                    f"this server cannot find people, so give boxes: {error}"
                ) from error
            return detector(frame)

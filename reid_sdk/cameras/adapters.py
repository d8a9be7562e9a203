"""What other tracking libraries call. None of them is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.cameras.manager import never_zero
from reid_sdk.cameras.tracker import MultiCameraTracker
from reid_sdk.gallery.records import Time
from reid_sdk.reidentifier import ReIdentifier

if TYPE_CHECKING:
    from supervision import Detections


def identify_detections(
    tracker: MultiCameraTracker,
    camera: str,
    frame: np.ndarray,
    detections: Detections,
    *,
    time: Time | None = None,
) -> Detections:
    """A copy of supervision's detections, with `person` and `name` in its `data`."""
    seen = tracker.observe(
        camera,
        frame,
        detections.xyxy,
        time=time,
        scores=detections.confidence,
        track_ids=detections.tracker_id,
    )
    copy = detections[np.arange(len(detections))]
    assert isinstance(copy, type(detections))
    copy.data = {
        **copy.data,
        "person": seen.people,
        "name": np.array([n or "" for n in seen.names]),
    }
    return copy


class Features:
    """An appearance model for BoxMOT's `reid_model=`."""

    def __init__(self, reid: ReIdentifier) -> None:
        self._reid = reid

    def get_features(self, xyxy: ArrayLike, frame: np.ndarray) -> np.ndarray:
        """BoxMOT refuses zero rows, so a box with no pixels gets a random one, like nobody's."""
        vectors = self._reid.embed_boxes(frame, xyxy)
        return np.array([*map(never_zero, vectors)], vectors.dtype).reshape(vectors.shape)

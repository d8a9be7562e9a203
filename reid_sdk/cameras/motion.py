"""Following boxes from one frame of a camera to the next."""

from __future__ import annotations

from itertools import count

import numpy as np

from reid_sdk.extras import needs_extra

SURE = 0.5  # a box with a lower score can continue a track, but not start one
HOLD = 1.0  # seconds unseen, after which appearance is a better guide than motion
LONGEST_STEP = 2.0  # seconds between frames, past which motion is no guide at all


class Motion:
    """ByteTrack, giving each track its key in the frame where it starts."""

    def __init__(self) -> None:
        with needs_extra("video"):
            from supervision import Detections
            from trackers import ByteTrackTracker
        self._detections = Detections
        self._tracker = ByteTrackTracker(
            track_activation_threshold=SURE,
            high_conf_det_threshold=SURE,
            minimum_consecutive_frames=1,
        )
        self._keys = count()
        self._time: float | None = None
        self._step = 0.0  # between the last two frames

    def update(self, boxes: np.ndarray, scores: np.ndarray, time: float) -> np.ndarray:
        """Each box's key, or -1. `time` never falls."""
        if self._time is None:
            self._time = time
        else:
            time = max(time, self._time + 1e-3)  # ByteTrack warns of a repeated time
            step = min(time - self._time, LONGEST_STEP)
            # A slow frame rate holds tracks for longer. One pause in a fast one does not.
            self._tracker.maximum_time_without_update = max(HOLD, 2.5 * (self._step or step))
            self._step, self._time = step, time
        rows = np.arange(len(boxes))
        given = self._detections(boxes, confidence=scores, data={"row": rows})
        tracked = self._tracker.update(given, timestamp=time)
        keys = np.full(len(boxes), -1)
        if len(tracked):
            keys[np.asarray(tracked.data["row"], int)] = tracked.tracker_id
        for born in self._tracker.tracks:
            if born.tracker_id == -1:
                free = rows[(keys == -1) & (scores >= SURE)]
                row = free[np.abs(boxes[free] - born.get_state_bbox()).sum(axis=1).argmin()]
                keys[row] = born.tracker_id = next(self._keys)
        return keys

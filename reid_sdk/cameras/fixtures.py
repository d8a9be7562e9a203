"""Places where a detector keeps finding something that does not move, such as a sign."""

from __future__ import annotations

import numpy as np

from reid_sdk.cameras.overlap import iou

SAME_PLACE = 0.5  # IoU
MOST_PLACES = 1_000


class Places:
    """Groups one camera's boxes by where they are, and sums the seconds spent at each place."""

    def __init__(self) -> None:
        self.boxes, self.seconds = np.empty((0, 4)), np.empty(0)

    def add(self, box: np.ndarray, seconds: float) -> int:
        """Return its place. Past `MOST_PLACES`, a new one takes that of the least visited."""
        overlaps = iou(box[None], self.boxes)[0]
        if overlaps.max(initial=0) >= SAME_PLACE:
            place = int(overlaps.argmax())
        elif len(overlaps) < MOST_PLACES:
            place = len(overlaps)
            self.boxes, self.seconds = np.vstack([self.boxes, box]), np.append(self.seconds, 0)
        else:
            self.seconds[place := int(self.seconds.argmin())] = 0
        self.seconds[place] += seconds + 1e-6
        self.boxes[place] += (box - self.boxes[place]) * (seconds + 1e-6) / self.seconds[place]
        return place

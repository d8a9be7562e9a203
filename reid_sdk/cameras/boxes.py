"""One frame's boxes, scores and track IDs, as a caller gives them, checked."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.cameras.site import Site
from reid_sdk.errors import ImageError
from reid_sdk.images import as_frame, clip_boxes

MAX_BOXES = 2_000


class Boxes(NamedTuple):
    """Those with pixels in the frame."""

    xyxy: np.ndarray
    scores: np.ndarray
    keys: np.ndarray  # the caller's track IDs, or -1
    trusted: bool  # false for a detector's raw output, where one box alone may be a mistake
    frame_size: tuple[int, int]  # width and height
    kept: np.ndarray  # for each of the caller's rows, whether it is here

    @classmethod
    def check(
        cls,
        frame: np.ndarray,
        xyxy: ArrayLike,
        scores: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
    ) -> Boxes:
        inside = clip_boxes(xyxy, *as_frame(frame)[0].shape[:2])
        if len(inside) > MAX_BOXES:
            raise ImageError(f"{len(inside)} boxes in one frame is over the limit of {MAX_BOXES}")
        kept = (inside[:, 2] > inside[:, 0]) & (inside[:, 3] > inside[:, 1])
        sure = np.ones(len(kept)) if scores is None else _column(scores, len(kept), "scores")
        if not ((sure >= 0) & (sure <= 1)).all():
            raise ImageError("scores must be from 0 to 1")
        keys = np.full(len(kept), -1) if track_ids is None else _keys(track_ids, len(kept))
        boxes = np.asarray(xyxy, np.float64).reshape(-1, 4)[kept]
        trusted = scores is None or track_ids is not None
        return cls(boxes, sure[kept], keys[kept], trusted, (frame.shape[1], frame.shape[0]), kept)

    def unmasked(self, site: Site | None, camera: str) -> Boxes:
        if not site or camera not in site.masks:
            return self
        kept, rest = self.kept.copy(), ~site.masked(camera, self.xyxy)
        kept[self.kept] = rest
        return self._replace(
            xyxy=self.xyxy[rest], scores=self.scores[rest], keys=self.keys[rest], kept=kept
        )


def _keys(track_ids: ArrayLike, count: int) -> np.ndarray:
    keys = _column(track_ids, count, "track_ids")
    if (keys != keys.round()).any():
        raise ImageError("track_ids must be whole numbers, with -1 for a box that has none")
    keys = np.asarray(track_ids).astype(np.int64)
    if len(set(given := keys[keys >= 0].tolist())) < len(given):
        raise ImageError("two boxes of one frame have the same track ID")
    return keys


def _column(values: ArrayLike, count: int, what: str) -> np.ndarray:
    try:
        column = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ImageError(f"{what} must be numbers") from error
    if column.shape != (count,):
        raise ImageError(f"{what} must have one number for each of {count} boxes: {column.shape}")
    return column

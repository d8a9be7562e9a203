"""Finding the person who is meant, in a picture of a whole scene."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reid_sdk.errors import ImageError
from reid_sdk.images import clip_boxes, cut_boxes
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import Frame
from reid_sdk.visualize.sheets import Tile, write_sheet

OFFERED = 0.25  # the least score: a doubtful box does no harm where someone picks among them
SMALL = 48  # pixels of height, under which that rises towards 1, since most such boxes are clutter
ROOMY = 240  # pixels across, from which even an upright picture may be a scene


class SeveralPeopleError(ImageError):
    """A scene in which someone must be chosen, from `boxes`."""

    def __init__(self, boxes: list[list[int]]) -> None:
        super().__init__(f"it shows {len(boxes)} people")
        self.boxes = boxes


def people_in(picture: np.ndarray, detector: Detector) -> list[list[int]]:
    """Their boxes, from left to right."""
    found = detector(Frame(picture, 1, 0.0))
    least = np.interp(found.xyxy[:, 3] - found.xyxy[:, 1], (0, SMALL), (1, OFFERED))
    return sorted(clip_boxes(found.xyxy[found.scores >= least], *picture.shape[:2]).tolist())


def find_person(picture: np.ndarray, detector: Detector, number: int | None = None) -> list[int]:
    """The box of the only person, or of this `number` from the left, counting from 1."""
    if not (boxes := people_in(picture, detector)):
        raise ImageError("found nobody")
    if number is None and len(boxes) > 1:
        raise SeveralPeopleError(boxes)
    if number is not None and not 1 <= number <= len(boxes):
        raise ImageError(f"it shows {len(boxes)} people, so there is no person {number}")
    return boxes[(number or 1) - 1]


def cut_person(picture: np.ndarray, box: Sequence[float]) -> np.ndarray:
    if (crop := cut_boxes(picture, box)[0]) is None:
        corners, (height, width) = ",".join(f"{at:g}" for at in box), picture.shape[:2]
        raise ImageError(f"the corners {corners} hold none of its {width}x{height} pixels")
    return crop


def write_people(picture: np.ndarray, boxes: Sequence[Sequence[int]], sheet: Path) -> None:
    """A contact sheet, with the numbers that `find_person` takes."""
    crops = enumerate(cut_boxes(picture, boxes), 1)
    write_sheet([[Tile(crop, [f"person {number}"]) for number, crop in crops]], sheet)

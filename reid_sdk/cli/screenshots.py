"""Finding the person who is meant, in a picture of a whole scene."""

from __future__ import annotations

import math
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk.cli.output import print_table
from reid_sdk.cli.run import printable
from reid_sdk.errors import ImageError, ModelError
from reid_sdk.images import cut_boxes, decode
from reid_sdk.images.scenes import is_scene
from reid_sdk.video.detectors import open_detector
from reid_sdk.visualize.sheets import Tile, write_sheet

BoxOption = Annotated[str | None, typer.Option(help="The person in a scene: X1,Y1,X2,Y2.")]
PersonOption = Annotated[int | None, typer.Option(min=1, help="Of those found in a scene.")]


def person_in(
    path: Path, box: str | None, person: int | None, detector: str, sheet: Path | None, device: str
) -> np.ndarray:
    """A crop as it is, or the chosen part of a scene. With no choice, show the people in it."""
    picture = decode(path)
    if box is not None:
        return _cut(path, picture, box)
    if person is None and not is_scene(picture):
        return picture
    from reid_sdk.investigation.scenes import people_in  # which a crop does not wait for

    try:
        boxes = people_in(picture, open_detector(detector, device))
    except ModelError as error:
        raise ImageError(f"{path} is a whole scene, so give --box; {error}") from error
    texts = [",".join(map(str, one)) for one in boxes]
    if not boxes:
        raise ImageError(f"{path}: found nobody; give --box X1,Y1,X2,Y2, or --box all for a crop")
    if person is None and len(boxes) > 1:
        sheet = sheet or Path(tempfile.mkdtemp(prefix="reid-"), "people.png")
        crops = enumerate(cut_boxes(picture, boxes), 1)
        write_sheet([[Tile(crop, [f"--person {number}"]) for number, crop in crops]], sheet)
        with redirect_stdout(sys.stderr):
            print_table([{"person": at, "box": text} for at, text in enumerate(texts, 1)])
        raise ImageError(f"{path} shows {len(boxes)} people: see {sheet}, and add --person N")
    if (person or 1) > len(boxes):
        raise ImageError(f"{path} shows {len(boxes)} people, so there is no person {person}")
    text = texts[(person or 1) - 1]
    print(f"Taking the person at {text} in {printable(str(path))}", file=sys.stderr)
    return _cut(path, picture, text)


def _cut(path: Path, picture: np.ndarray, box: str) -> np.ndarray:
    if box == "all":
        return picture
    try:
        x1, y1, x2, y2 = map(float, box.split(","))
        if not math.isfinite(x1 + y1 + x2 + y2):
            raise ValueError
    except ValueError as error:
        raise ImageError(f"--box takes X1,Y1,X2,Y2 in pixels, not {box!r}") from error
    if (crop := cut_boxes(picture, [x1, y1, x2, y2])[0]) is None:
        size = f"{picture.shape[1]}x{picture.shape[0]}"
        raise ImageError(f"{path}: the corners {box} hold none of its {size} pixels")
    return crop

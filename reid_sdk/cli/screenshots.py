"""The options that choose a person in a whole scene."""

from __future__ import annotations

import math
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk.cli.output import print_table
from reid_sdk.cli.run import printable
from reid_sdk.errors import ImageError, ModelError
from reid_sdk.images import decode
from reid_sdk.images.scenes import is_scene
from reid_sdk.investigation.scenes import (
    ROOMY,
    SeveralPeopleError,
    cut_person,
    find_person,
    write_people,
)
from reid_sdk.video.detectors import open_detector

BoxOption = Annotated[str | None, typer.Option(help="The person in a scene: X1,Y1,X2,Y2.")]
PersonOption = Annotated[int | None, typer.Option(min=1, help="Of those found in a scene.")]


def person_in(
    path: Path, box: str | None, person: int | None, detector: str, sheet: Path | None, device: str
) -> np.ndarray:
    """A crop as it is, or the chosen part of a scene. With no choice, show the people in it."""
    picture = decode(path)
    if box == "all":
        return picture
    if box is None and person is None and not is_scene(picture):
        if picture.shape[1] >= ROOMY:
            note = f"Taking all of {path} as one person. If it is a scene, add --person or --box."
            print(printable(note), file=sys.stderr)
        return picture
    corners = None if box is None else _corners(box)
    try:
        found = corners or find_person(picture, open_detector(detector, device), person)
        crop = cut_person(picture, found)
    except SeveralPeopleError as error:
        sheet = sheet or Path(tempfile.mkdtemp(prefix="reid-"), "people.png")
        write_people(picture, error.boxes, sheet)
        with redirect_stdout(sys.stderr):
            print_table([{"person": at, "box": _text(b)} for at, b in enumerate(error.boxes, 1)])
        raise ImageError(f"{path}: {error}; see {sheet}, and add --person N") from error
    except (ImageError, ModelError) as error:
        raise ImageError(
            f"{path}: {error}; give --box X1,Y1,X2,Y2, or --box all for a crop"
        ) from error
    if box is None:
        print(f"Taking the person at {_text(found)} in {printable(str(path))}", file=sys.stderr)
    return crop


def _corners(box: str) -> Sequence[float]:
    with suppress(ValueError):
        corners = [*map(float, box.split(","))]
        if len(corners) == 4 and math.isfinite(sum(corners)):
            return corners
    raise ImageError(f"--box takes X1,Y1,X2,Y2 in pixels, not {box!r}")


def _text(box: Sequence[float]) -> str:
    return ",".join(map(str, box))

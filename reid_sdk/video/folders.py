"""Frames from a folder of pictures, such as a MOTChallenge sequence."""

from __future__ import annotations

import configparser
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

from reid_sdk.errors import ImageError
from reid_sdk.images import decode, find_images
from reid_sdk.video.frames import Frame, Moments, Sampler, VideoError

log = logging.getLogger(__name__)

INFO = "seqinfo.ini"


class FrameFolder:
    def __init__(self, folder: Path, rate: float | None) -> None:
        """`rate` is the frames a second that they were taken at. For None, seqinfo.ini says."""
        for place in (folder, folder.absolute().parent):
            if (place / INFO).exists():
                pictures, stated = _read_info(place / INFO)
                folder, rate = (pictures if place == folder else folder), rate or stated
                break
        self.files = sorted((f for f in find_images(folder) if f.parent == folder), key=_by_number)
        if not self.files:
            raise VideoError(f"{folder}: no frames or videos in it")
        if rate is None or not 0 < rate < math.inf:
            raise VideoError(f"{folder}: give the rate of its frames, with --frame-rate")
        self.rate = rate

    def sample(self, sampler: Sampler | Moments) -> Iterator[Frame]:
        for at, file in enumerate(self.files):
            if sampler.takes(at / self.rate, at + 1):
                try:
                    picture = decode(file)
                except ImageError as error:
                    log.warning("Skipped a frame: %r", str(error))
                else:
                    yield Frame(picture, at + 1, at / self.rate)


def _read_info(path: Path) -> tuple[Path, float]:
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read_string(path.read_text(encoding="utf-8-sig"))
        pictures = info.get("Sequence", "imDir", fallback="img1")
        return path.parent / pictures, info.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError) as error:
        raise VideoError(f"{path}: no number for frameRate under [Sequence]") from error


def _by_number(file: Path) -> list[str | int]:
    """So that 2.jpg comes before 10.jpg."""
    parts = re.split(r"([0-9]+)", file.name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]

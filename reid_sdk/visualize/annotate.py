"""A video with each person's box and ID drawn on it."""

from __future__ import annotations

import colorsys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw

from reid_sdk.extras import needs_extra
from reid_sdk.io.files import replacing
from reid_sdk.video.files import open_video
from reid_sdk.video.frames import Frame, VideoError
from reid_sdk.visualize.fonts import for_pillow

type Row = Mapping[str, Any]  # a box, with its "frame", "box", "person" and "name"

SUFFIXES = (".mp4", ".mkv", ".mov")
COMMENT = "Annotated by reid-sdk"
MILLISECONDS = Fraction(1, 1000)
UNKNOWN = (160, 160, 160)
GOLDEN = 0.618034  # hues this far apart stay far apart for the longest


@contextmanager
def annotating(path: Path) -> Iterator[Callable[[Frame, Sequence[Row]], None]]:
    """Yield a function that adds a frame. Frames keep their offsets, so it plays in real time."""
    with needs_extra("video", VideoError):
        import av
    with replacing(path, private=True) as draft, av.open(str(draft.absolute()), "w") as container:
        container.metadata["comment"] = COMMENT
        stream = container.add_stream("h264", options={"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", MILLISECONDS
        last = -1

        def add(frame: Frame, rows: Sequence[Row]) -> None:
            nonlocal last
            if last < 0:
                codec.height, codec.width = (side + side % 2 for side in frame.picture.shape[:2])
            drawn = av.VideoFrame.from_ndarray(draw(frame.picture, rows), "bgr24")
            drawn.pts = last = max(last + 1, round(frame.offset / MILLISECONDS))
            drawn.time_base = MILLISECONDS
            container.mux(stream.encode(drawn))

        yield add
        container.mux(stream.encode())


def spare_recording(path: Path) -> None:
    """Refuse to replace a video that `annotating` did not write: it may be the only copy."""
    try:
        with open_video(path) as (container, _):
            marked = COMMENT in container.metadata.values()
    except VideoError:
        return
    if not marked:
        raise VideoError(
            f"{path}: --video names the file to write, and this one may be a recording; "
            "give another name, or remove it"
        )


def annotate(frames: Iterable[Frame], rows: Iterable[Row], path: Path) -> None:
    """`rows` are of these frames, and in their order."""
    groups = groupby(rows, lambda row: row["frame"])
    number, own = next(groups, (None, iter(())))
    with annotating(path) as add:
        for frame in frames:
            add(frame, list(own) if frame.number == number else [])
            if frame.number == number:
                number, own = next(groups, (None, iter(())))


def draw(picture: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
    drawn = picture.copy()
    weight = max(1, round(picture.shape[0] / 500))
    for row in rows:
        person = row["person"]
        colour = UNKNOWN if person is None else _colour(person)
        x1, y1, x2, y2 = np.clip(row["box"], 0, picture.shape[1::-1] * 2).astype(int).tolist()
        cv2.rectangle(drawn, (x1, y1), (x2, y2), colour, weight + 1)
        if person is not None:
            tag = _tag(row["name"] or str(person), colour, 15 * weight)
            top = max(0, y1 - len(tag))
            under = drawn[top : top + len(tag), x1 : x1 + tag.shape[1]]
            under[:] = tag[: len(under), : under.shape[1]]
    return drawn


@lru_cache(1024)
def _tag(label: str, colour: tuple[int, ...], size: int) -> np.ndarray:
    """OpenCV's own fonts draw most scripts as question marks."""
    label, font = for_pillow(label, size)
    tag = PIL.Image.new("RGB", (round(font.getlength(label)) + 6, size + 6), colour)
    ImageDraw.Draw(tag).text((3, tag.height // 2), label, "black", font, "lm")
    return np.asarray(tag)


def _colour(person: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(person * GOLDEN % 1, 0.65, 1))

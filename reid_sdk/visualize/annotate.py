"""A video with each person's box and ID drawn on it."""

from __future__ import annotations

import colorsys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from reid_sdk.extras import needs_extra
from reid_sdk.io.files import replacing
from reid_sdk.video.frames import Frame, VideoError

Row: TypeAlias = Mapping[str, Any]  # a box, with its "frame", "box", "person" and "name"

SUFFIXES = (".mp4", ".mkv", ".mov")
MILLISECONDS = Fraction(1, 1000)
UNKNOWN = (160, 160, 160)
GOLDEN = 0.618034  # hues this far apart stay far apart for the longest


@contextmanager
def annotating(path: Path) -> Iterator[Callable[[Frame, Sequence[Row]], None]]:
    """Yield a function that adds a frame. Frames keep their offsets, so it plays in real time."""
    with needs_extra("video", VideoError):
        import av
    with replacing(path, private=True) as draft, av.open(str(draft.absolute()), "w") as container:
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
    drawn, font = picture.copy(), cv2.FONT_HERSHEY_SIMPLEX
    weight = max(1, round(picture.shape[0] / 500))
    for row in rows:
        person = row["person"]
        colour = UNKNOWN if person is None else _colour(person)
        x1, y1, x2, y2 = np.clip(row["box"], 0, picture.shape[1::-1] * 2).astype(int).tolist()
        cv2.rectangle(drawn, (x1, y1), (x2, y2), colour, weight + 1)
        if person is not None:
            label = row["name"] or str(person)
            (width, height), _ = cv2.getTextSize(label, font, weight / 2, weight)
            top = max(0, y1 - height - 6)
            cv2.rectangle(drawn, (x1, top), (x1 + width + 6, top + height + 6), colour, -1)
            place = x1 + 3, top + height + 2
            cv2.putText(drawn, label, place, font, weight / 2, (0, 0, 0), weight, cv2.LINE_AA)
    return drawn


def _colour(person: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(person * GOLDEN % 1, 0.65, 1))

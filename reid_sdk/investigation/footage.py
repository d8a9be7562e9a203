"""The moment that an entry shows, read again from its own file, with the person boxed."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, takewhile
from pathlib import Path

import cv2
import numpy as np

from reid_sdk.errors import ImageError, ReidError
from reid_sdk.gallery import Entry, Gallery
from reid_sdk.images import decode
from reid_sdk.images.resize import shrink
from reid_sdk.indexing.crops import describe
from reid_sdk.video.crops import stretch_of
from reid_sdk.video.decoding import Decoder
from reid_sdk.video.files import open_video
from reid_sdk.video.frames import Moments, Sampler
from reid_sdk.video.pyav import as_shown, has_flag, pixel_aspect

MARGIN, MOMENT = 1.0, 10.0  # seconds: around an appearance, and of one that is not shown whole
SEEK_EARLY = 1.0  # seconds, since a frame may lean on those before its key frame
LONGEST_GAP = 1.2  # seconds between boxes of a path, past which the person was out of sight
FPS, STILL_SIDE, CLIP_SIDE = 15, 1280, 960
MILLISECONDS = Fraction(1, 1000)
YELLOW = (59, 212, 255)


class FootageError(ReidError):
    """An entry whose file cannot be shown: it has none, or the file has gone or changed."""


class Footage:
    """It opens only the file that the entry was indexed from, and only while that is unchanged."""

    def __init__(self, gallery: Gallery, entry: Entry) -> None:
        held = gallery.sources([entry.source]).get(entry.source) if entry.source else None
        if held is None or entry.kind != "indexed":
            raise FootageError(f"entry {entry.entry} was not indexed from a file")
        self._entry, self._held, self._file = entry, held, Path(held.path)
        self._check()
        self._box, self._path = entry.box, gallery.path(entry.entry)
        if not len(self._path) and self._box and entry.offset is not None:
            if entry.first is None:  # format 1 has boxes in the pixels that the file stores
                (x1, y1, x2, y2), (x, y) = self._box, stretch_of(self._file, held.frame_rate)
                self._box = x * x1, y * y1, x * x2, y * y2
            self._path = np.array([[entry.offset, *self._box]])

    def still(self) -> np.ndarray:
        """BGR: the frame that the entry's picture was cut from, or a picture file as it is."""
        if (offset := self._entry.offset) is None:
            picture = shrink(decode(self._file), STILL_SIDE)
        else:
            _, frame = next(self._frames(Sampler(None, offset - Moments.CLOSE)), (0, None))
            if frame is None:
                raise FootageError(f"{self._file.name} has no frame at {offset:.1f} s")
            picture = _boxed(frame, self._box, STILL_SIDE)
        self._check()
        return picture

    def span(self, *, whole: bool = False) -> tuple[float, float]:
        """The offsets of a clip: the `whole` appearance, or some seconds around its picture."""
        entry = self._entry
        if entry.offset is None:
            raise FootageError(f"entry {entry.entry} is a picture, and has no video")
        first = max(0.0, (entry.offset if entry.first is None else entry.first) - MARGIN)
        last = (entry.offset if entry.last is None else entry.last) + MARGIN
        if whole:
            return first, last
        start = max(first, min(entry.offset - MOMENT / 2, last - MOMENT))
        return start, min(last, start + MOMENT)

    def clip(self, *, whole: bool = False) -> bytes:
        """H.264 in MP4, which every browser plays, whatever the recording's format."""
        start, end = self.span(whole=whole)
        frames = takewhile(lambda one: one[0] <= end, self._frames(Sampler(FPS, start)))
        data = _encode((at, _boxed(frame, self._box_at(at), CLIP_SIDE)) for at, frame in frames)
        self._check()
        return data

    def _check(self) -> None:
        with suppress(ImageError):
            if self._file.is_file() and describe(self._file).is_file(self._held):
                return
        raise FootageError(f"{self._file.name} has moved or changed since it was indexed")

    def _frames(self, sampler: Sampler) -> Iterator[tuple[float, np.ndarray]]:
        """Frames' numbers are not needed, so this can seek. Joined clips' clocks forbid that."""
        with open_video(self._file) as (container, stream):
            seekable = not (
                has_flag(container, "ts_discont") or has_flag(container, "no_timestamps")
            )
            early = sampler.start - SEEK_EARLY
            if seekable and early > 0 and stream.time_base and stream.start_time is not None:
                container.seek(stream.start_time + int(early / stream.time_base), stream=stream)
            decoder = Decoder(self._file, container, stream, sampler, self._held.frame_rate)
            for frame, _, offset in decoder.frames():
                yield offset, as_shown(frame, pixel_aspect(stream))[0]

    def _box_at(self, offset: float) -> list[float] | None:
        times = self._path[:, 0]
        if not len(times):
            return None
        after = int(np.searchsorted(times, offset))
        between = 0 < after < len(times) and times[after] - times[after - 1] <= LONGEST_GAP
        if not between and np.abs(times - offset).min() > 1 / FPS:
            return None
        return [float(np.interp(offset, times, side)) for side in self._path[:, 1:].T]


def _boxed(frame: np.ndarray, box: tuple[float, ...] | list[float] | None, side: int) -> np.ndarray:
    picture = shrink(frame, side)
    if box is not None:
        x1, y1, x2, y2 = (round(at * len(picture) / len(frame)) for at in box)
        weight = max(2, max(picture.shape) // 400)
        cv2.rectangle(picture, (x1, y1), (x2, y2), (0, 0, 0), weight + 2)
        cv2.rectangle(picture, (x1, y1), (x2, y2), YELLOW, weight)
    return picture


def _encode(frames: Iterator[tuple[float, np.ndarray]]) -> bytes:
    if (first := next(frames, None)) is None:
        raise FootageError("the recording has no frames at that moment")
    import av

    with av.open(data := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("h264", FPS, {"preset": "superfast"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", MILLISECONDS
        codec.height, codec.width = (side + side % 2 for side in first[1].shape[:2])
        stamp = -1
        for offset, picture in chain([first], frames):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = stamp = max(stamp + 1, round((offset - first[0]) / MILLISECONDS))
            frame.time_base = MILLISECONDS
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return data.getvalue()

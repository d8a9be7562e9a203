"""Frames from a video file."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_sdk.extras import needs_extra
from reid_sdk.images import MAX_PIXELS
from reid_sdk.video.decoding import Decoder
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Frame, Moments, Sampler, VideoError
from reid_sdk.video.pyav import as_shown, open_input, pixel_aspect

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import InputContainer

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".3gp", ".dav"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc"}
)


def read_video(
    path: Path, fps: float | None, start: float = 0.0, *, frame_rate: float | None = None
) -> Iterator[Frame]:
    """Sampled frames from `start` seconds on. Damaged stretches are skipped, with a warning.

    `frame_rate` is that of a bare stream, which has no timestamps. Other files ignore it.
    """
    return _sample_video(path, Sampler(fps, start), frame_rate)


def frames_at(
    path: Path, offsets: Sequence[float], *, frame_rate: float | None = None
) -> Iterator[tuple[float, np.ndarray]]:
    """Those of `offsets`, which rise, that have a frame. Each comes with its picture."""
    for frame in sample_frames(path, Moments(offsets), frame_rate):
        yield offsets[bisect(offsets, frame.offset - Moments.CLOSE)], frame.picture


def sample_frames(path: Path, sampler: Sampler | Moments, rate: float | None) -> Iterator[Frame]:
    """From a video, or from a folder of pictures."""
    if path.is_dir():
        return FrameFolder(path, rate).sample(sampler)
    return _sample_video(path, sampler, rate)


def _sample_video(path: Path, sampler: Sampler | Moments, rate: float | None) -> Iterator[Frame]:
    with open_video(path) as (container, stream):
        aspect = pixel_aspect(stream)
        for frame, number, offset in Decoder(path, container, stream, sampler, rate).frames():
            picture, stretch = as_shown(frame, aspect)
            yield Frame(picture, number, offset, stretch)


def duration(path: Path) -> float | None:
    with open_video(path) as (container, _):
        return container.duration / 1e6 if container.duration else None


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    with needs_extra("video", VideoError):
        import av
    try:
        # A playlist under a video's name could otherwise make FFmpeg fetch any address.
        with open_input(str(path.absolute()), {"protocol_whitelist": "file"}) as container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise VideoError(f"{path}: it holds no video that can be decoded")
            stream = container.streams.video[0]
            codec = stream.codec_context
            if codec.width * codec.height * max(1, pixel_aspect(stream)) > MAX_PIXELS:
                raise VideoError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels")
            codec.thread_type = "AUTO"
            yield container, stream
    except av.InvalidDataError as error:
        raise VideoError(f"{path}: cut off, or not a video") from error
    except av.FFmpegError as error:
        raise VideoError(f"{path}: {error.strerror}") from error

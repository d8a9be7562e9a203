"""Frames from a video file."""

from __future__ import annotations

import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_sdk.extras import needs_extra
from reid_sdk.images import MAX_PIXELS
from reid_sdk.video.frames import Frame, Sampler, VideoError

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".3gp", ".dav"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".h264", ".264", ".h265", ".265", ".hevc"}
)
FAR = 20.0  # seconds ahead, past which seeking is quicker than decoding
RUN_UP = 2.0  # seconds decoded before a place to resume at, so that sampling is in step


def read_video(path: Path, fps: float | None, start: float = 0.0) -> Iterator[Frame]:
    """Sampled frames from `start` seconds on. Damaged stretches are skipped, with a warning."""
    sampler = Sampler(fps)
    with open_video(path) as (container, stream):
        for frame, number, offset in _decode(path, container, stream, start - RUN_UP):
            if sampler.takes(offset) and offset >= start:
                yield Frame(upright(frame), number, offset)


def frames_at(path: Path, offsets: Sequence[float]) -> Iterator[tuple[float, np.ndarray]]:
    """Those of `offsets`, which rise, that have a frame. Each comes with its picture."""
    with open_video(path) as (container, stream):
        frames, reached = _decode(path, container, stream, 0), 0.0
        for wanted in offsets:
            if wanted - reached > FAR and stream.start_time is not None:
                frames = _decode(path, container, stream, wanted - RUN_UP)
            for frame, _, reached in frames:
                if reached > wanted - 1e-4:
                    if reached < wanted + 1e-4:
                        yield wanted, upright(frame)
                    break


def duration(path: Path) -> float | None:
    with open_video(path) as (container, _):
        return container.duration / 1e6 if container.duration else None


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    with needs_extra("video", VideoError):
        import av
    try:
        # A playlist under a video's name could otherwise make FFmpeg fetch any address.
        with av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace"
        ) as container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise VideoError(f"{path}: it holds no video that can be decoded")
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise VideoError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels")
            stream.thread_type = "AUTO"
            yield container, stream
    except av.InvalidDataError as error:
        raise VideoError(f"{path}: cut off, or not a video") from error
    except av.FFmpegError as error:
        raise VideoError(f"{path}: {error.strerror}") from error


def upright(frame: VideoFrame) -> np.ndarray:
    picture = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))


def _decode(
    path: Path, container: InputContainer, stream: VideoStream, after: float
) -> Iterator[tuple[VideoFrame, int, float]]:
    """Each frame with its number and offset, from no later than `after` seconds."""
    import av

    rate = float(stream.guessed_rate or stream.average_rate or 0)
    base, first = stream.time_base, stream.start_time
    seeks = False
    if after > 0 and base is not None and first is not None:
        container.seek(first + int(after / base), stream=stream)
        seeks = True
    number, offset, damaged = 0, 0.0, 0
    # AVI has no timestamps. Those that FFmpeg makes up are in the order of decoding, not showing.
    reorder, made_up = container.format.name == "avi", list[int]()
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged += 1
            number += bool(number)
            continue
        if reorder and packet.dts is not None:
            heapq.heappush(made_up, packet.dts)
        for frame in frames:
            stamp = heapq.heappop(made_up) if made_up else frame.pts
            if stamp is not None and base is not None:
                first = stamp if first is None else first
                offset = max(offset, float((stamp - first) * base))
            elif rate:  # a bare stream has no timestamps
                offset = number / rate
            else:
                raise VideoError(f"{path}: it has neither timestamps nor a frame rate")
            number = round(offset * rate) + 1 if seeks and not number else number + 1
            yield frame, number, offset
    if not number and not seeks:
        raise VideoError(f"{path}: none of its frames can be decoded")
    promised = float(stream.duration * base) if stream.duration and base else 0.0
    if not promised and len(container.streams) == 1:
        promised = (container.duration or 0) / 1e6
    if promised > offset + max(2.0, 2 / (rate or 1)):
        log.warning("%r is cut off at %.1f s of %.1f s.", str(path), offset, promised)
    elif damaged:
        log.warning("%r has %d damaged frames, which were skipped.", str(path), damaged)

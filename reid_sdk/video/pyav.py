"""What files and streams both need of PyAV: opening a source, and turning frames into pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

SQUARE = 0.01  # scaling to an even size leaves pixels this far from square


def open_input(
    address: str, options: dict[str, str], timeout: float | None = None
) -> InputContainer:
    import av

    return av.open(address, "r", options=dict(options), timeout=timeout)


def has_flag(container: InputContainer, name: str) -> bool:
    """One of FFmpeg's flags for the container's format."""
    from av.format import Flags

    return bool(container.format.flags & getattr(Flags, name).value)


def pixel_aspect(stream: VideoStream) -> float:
    """A stored pixel's width over its height. The container's word outranks the codec's."""
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    return aspect if abs(aspect - 1) > SQUARE else 1.0


def as_shown(frame: VideoFrame, aspect: float) -> tuple[np.ndarray, tuple[float, float]]:
    """The BGR picture as a player shows it, and how far that stretches it across and down."""
    # FFmpeg takes nearly four times as long to make BGR as to make RGB.
    picture = cv2.cvtColor(frame.to_ndarray(format="rgb24"), cv2.COLOR_RGB2BGR)
    width = max(1, round(frame.width * aspect))
    if width != frame.width:
        picture = cv2.resize(picture, (width, frame.height))
    turns, stretch = round(frame.rotation / 90), width / frame.width
    picture = np.ascontiguousarray(np.rot90(picture, turns))
    return picture, (1.0, stretch) if turns % 2 else (stretch, 1.0)

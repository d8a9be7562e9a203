"""The frames of a recording that are used, whether it is a file or a folder."""

from __future__ import annotations

from collections.abc import Iterator

from reid_sdk.video import files
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Frame
from reid_sdk.video.recordings import Recording


def read_recording(recording: Recording, fps: float | None, start: float = 0.0) -> Iterator[Frame]:
    """About `fps` frames of each second, from `start` seconds on. None takes every frame."""
    if recording.path.is_dir():
        frames = FrameFolder(recording.path, recording.frame_rate).read(fps)
        return (frame for frame in frames if frame.offset >= start)
    return files.read_video(recording.path, fps, start)

"""Frames from a stream or a webcam: always the newest, however slow the consumer."""

from __future__ import annotations

import logging
import re
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np

from reid_sdk.extras import needs_extra
from reid_sdk.video.frames import Frame, VideoError
from reid_sdk.video.pyav import as_shown, open_input, pixel_aspect

if TYPE_CHECKING:
    from av import VideoFrame

log = logging.getLogger(__name__)

ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")
WEBCAM = re.compile(r"(?:/dev/video)?([0-9]{1,2})")
PATIENCE = 5.0  # seconds of silence before a connection counts as lost
FIRST_RETRY, LAST_RETRY = 0.25, 5.0
OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # it loses no packets, but some cameras offer only UDP
    "analyzeduration": "200000",  # so that seconds of old frames do not pile up at the start
    "fpsprobesize": "0",
}

type Picture = Callable[[], np.ndarray]  # converting costs more than decoding, so it waits


def without_secrets(address: str) -> str:
    """Cameras take passwords before the host, in the query, and as name=value in the path."""
    scheme = found[0] + "/" if (found := ADDRESS.match(address)) else ""
    rest = address[len(scheme) - 1 :].lstrip("/") if scheme else address
    settings = re.search(r"\?|[^/?]*=", rest)
    if settings and "@" in rest[settings.start() :]:  # which of the two is the password's?
        return scheme + "…"
    return scheme + rest[: settings.start() if settings else None].rpartition("@")[2]


class LiveSource:
    """Reads on a thread of its own, and reconnects for as long as it is open."""

    def __init__(self, address: str, ready: threading.Event | None = None) -> None:
        """`ready` is set whenever a frame arrives."""
        webcam = WEBCAM.fullmatch(address)
        if not webcam:
            with needs_extra("video", VideoError):
                import av  # noqa: F401
        self.name = f"webcam {webcam[1]}" if webcam else without_secrets(address)
        self._connect = partial(_webcam, int(webcam[1])) if webcam else partial(_stream, address)
        self.start = time.time()
        self._origin = time.monotonic()  # offsets hold steady when the system's clock is set
        self.received = self.dropped = self.reconnections = 0
        self.failure: str | None = None  # why there is no connection now
        self._newest: tuple[Picture, int, float] | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._ready = ready or threading.Event()
        self._thread = threading.Thread(target=self._run, name="reid-live", daemon=True)
        self._thread.start()

    def take(self) -> Frame | None:
        """The newest frame, if there is one that has not been taken."""
        with self._lock:
            newest, self._newest = self._newest, None
        return newest and Frame(newest[0](), *newest[1:])

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * PATIENCE)

    def _run(self) -> None:
        wait = FIRST_RETRY
        while not self._closed.is_set():
            try:
                with closing(self._connect()) as pictures:
                    for picture in pictures:
                        if self._closed.is_set():
                            return
                        self._offer(picture)
                        wait = FIRST_RETRY
                failure = "the stream ended"
            except VideoError as error:
                failure = str(error)
            if self.received and self.failure is None:
                log.warning("Lost %r (%s). Trying again.", self.name, failure)
            self.failure = failure
            self._ready.set()
            self._closed.wait(wait)
            wait = min(2 * wait, LAST_RETRY)

    def _offer(self, picture: Picture) -> None:
        if self.failure is not None and self.received:
            self.reconnections += 1
            log.info("%r is back.", self.name)
        with self._lock:
            self.received += 1
            self.dropped += self._newest is not None
            self._newest = picture, self.received, time.monotonic() - self._origin
        self.failure = None
        self._ready.set()


def _stream(address: str) -> Generator[Picture, None, None]:
    import av

    try:
        with open_input(address, OPTIONS, PATIENCE) as feed:
            if not feed.streams.video:
                raise VideoError("it holds no video")
            stream = feed.streams.video[0]
            for packet in feed.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:  # the next key frame puts it right
                    continue
                yield from (partial(_picture, frame, pixel_aspect(stream)) for frame in frames)
    except av.FFmpegError as error:  # its full text holds the address
        timed_out = isinstance(error, av.ExitError)
        raise VideoError("no answer" if timed_out else str(error.strerror)) from None


def _picture(frame: VideoFrame, aspect: float) -> np.ndarray:
    return as_shown(frame, aspect)[0]


def _webcam(number: int) -> Generator[Picture, None, None]:
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise VideoError("no such camera, or it is in use")
        while (read := capture.read())[0]:
            yield partial(np.asarray, read[1])
    finally:
        capture.release()

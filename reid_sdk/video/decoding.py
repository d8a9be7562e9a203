"""Numbering and timing every frame of a file, while decoding only what the sampled ones need."""

from __future__ import annotations

import logging
import math
from bisect import bisect_left, insort
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reid_sdk.video.frames import Moments, Sampler, VideoError
from reid_sdk.video.packets import read_packets
from reid_sdk.video.pyav import has_flag

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

log = logging.getLogger(__name__)

PROBE = 16  # frames that show whether each packet is one frame
RUN_UP = 2.0  # seconds decoded before a wanted frame, which may lean on those before its key frame
MOST_HELD = 2000  # packets, since a stream need have no second key frame


class Decoded(NamedTuple):
    frame: VideoFrame
    number: int
    offset: float


class Decoder:
    """In most files each packet is one frame, and bears its time. Such a packet can be counted
    without being decoded. In the others, such as those with a packet for each interlaced field,
    every packet is decoded and the frames that come out are counted.
    """

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        stream: VideoStream,
        sampler: Sampler | Moments,
        frame_rate: float | None,
    ) -> None:
        self._path, self._sampler, self._codec = path, sampler, stream.codec_context
        self._packets = read_packets(path, container, stream)
        self._tick, self._origin = stream.time_base, stream.start_time
        self._bare = has_flag(container, "no_timestamps") or not self._tick
        # For a bare stream that states no rate, FFmpeg's guesses are 25.
        guessed = None if self._bare else stream.average_rate or stream.guessed_rate
        self._rate = float((self._bare and frame_rate) or self._codec.framerate or guessed or 0)
        if self._bare and not 0 < self._rate < math.inf:
            raise VideoError(f"{path}: it holds no times; give its frames' rate, with --frame-rate")
        # AVI has no timestamps. Those that FFmpeg makes up are in the order of decoding.
        self._avi = container.format.name == "avi"
        self._frame_each = not self._bare and not (self._avi and self._codec.has_b_frames)
        self._pending: list[int] = []  # stamps of the packets sent whose frames are yet to come
        self._number, self._offset, self._damaged = 0, 0.0, 0

    def frames(self) -> Iterator[Decoded]:
        """Those that the sampler takes."""
        held: list[Packet] = []  # since the last key frame, while nothing near is wanted
        for packet in self._packets:
            if self._avi:
                packet.pts = packet.dts
            if self._is_far(packet) and len(held) < MOST_HELD:
                if packet.is_keyframe:
                    self._pass_over(held)
                held.append(packet)
                continue
            for one in (*held, packet):
                yield from self._decode(one)
            held.clear()
            if self._sampler.start == math.inf:
                return
        for last in (*held, None):
            yield from self._decode(last)
        if not self._number:
            raise VideoError(f"{self._path}: none of its frames can be decoded")
        if self._damaged:
            note = "%r has %d damaged frames. They and others near them may be missing or spoilt."
            log.warning(note, str(self._path), self._damaged)

    @property
    def _counts_packets(self) -> bool:
        return self._frame_each and self._number >= PROBE

    def _is_far(self, packet: Packet) -> bool:
        if not self._counts_packets or packet.pts is None:
            return False
        return self._seconds(packet.pts) < self._sampler.start - RUN_UP

    def _pass_over(self, held: list[Packet]) -> None:
        self._number += len(self._pending) + sum(not packet.is_discard for packet in held)
        self._pending.clear()
        held.clear()
        self._codec.flush_buffers()

    def _decode(self, packet: Packet | None) -> Iterator[Decoded]:
        import av

        if packet is not None:
            if packet.pts is None or self._bare:
                self._frame_each = False
            elif not packet.is_discard:
                insort(self._pending, packet.pts)
            # Other codecs' "non-reference" frames can still be those of a higher temporal layer.
            if self._codec.name == "h264":
                self._codec.skip_frame = "NONREF" if self._is_unwanted(packet) else "DEFAULT"
        try:
            frames = self._codec.decode(packet)
        except av.InvalidDataError:
            self._damaged += 1
            self._number += bool(self._number) and not self._counts_packets
            return
        for frame in frames:
            self._place(frame)
            # Before the start, a frame may lean on one that was passed over.
            self._damaged += frame.is_corrupt and self._offset >= self._sampler.start
            if self._sampler.takes(self._offset, self._number):
                yield Decoded(frame, self._number, self._offset)

    def _is_unwanted(self, packet: Packet) -> bool:
        """A frame that none refers to is sent after all those that are shown before it."""
        if not self._counts_packets or packet.pts is None:
            return False
        sampler = copy(self._sampler)
        for number, stamp in enumerate(self._pending, self._number + 1):
            taken = sampler.takes(max(self._offset, self._seconds(stamp)), number)
            if stamp == packet.pts:
                return not taken
        return False

    def _place(self, frame: VideoFrame) -> None:
        """Move the number and the offset on to this frame."""
        pending, stamp = self._pending, None if self._bare else frame.pts
        if self._avi and pending and not self._frame_each:
            stamp = pending[0]
        if stamp is None:
            self._number += 1
            if self._bare:
                self._offset = (self._number - 1) / self._rate
            elif self._number > 1:
                self._offset += 1 / (self._rate or math.inf)
            return
        passed = bisect_left(pending, stamp)  # skipped, or lost to damage
        expected = pending[passed : passed + 1] == [stamp]
        del pending[: passed + expected]
        if self._counts_packets:
            self._number += passed + expected  # one that comes late was counted when it was passed
        else:
            fields = frame.interlaced_frame and self._codec.name == "h264"
            self._frame_each &= expected and not fields and not (passed and self._number)
            self._number += 1
        self._origin = stamp if self._origin is None else self._origin
        self._offset = max(self._offset, self._seconds(stamp))

    def _seconds(self, stamp: int) -> float:
        assert self._tick
        return (stamp - (self._origin or 0)) * self._tick.numerator / self._tick.denominator

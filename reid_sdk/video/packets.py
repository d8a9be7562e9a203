"""A file's video packets on one unbroken clock, and noticing that they end too soon."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from reid_sdk.video.frames import player_time
from reid_sdk.video.pyav import has_flag

if TYPE_CHECKING:
    from av import Packet, VideoStream
    from av.container import InputContainer

log = logging.getLogger(__name__)

BACK, FORWARD = 0.1, 10.0  # seconds by which a clock must jump for FFmpeg to mend it
UNKNOWN_COUNT = 2**30  # in the header of an AVI that was written to a pipe
SHORT = 1.0  # seconds that a whole file may lack of its stated length


def read_packets(path: Path, container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """In the order of decoding, and none of them empty."""
    if has_flag(container, "ts_discont"):  # these state no length
        return _joined(path, container.demux(stream), float(stream.time_base or 0))
    return _to_stated_end(path, container, stream)


def _joined(path: Path, packets: Iterator[Packet], tick: float) -> Iterator[Packet]:
    """Where the clock jumps, as between clips of MPEG-TS, what follows carries straight on."""
    shift, first, end, last, warned = 0, 0, 0, None, False
    for packet in packets:
        if packet.pts is not None and packet.dts is not None:
            length = packet.duration or 0
            if last is None:
                first = end = packet.pts
            elif not -BACK <= (packet.dts - last) * tick <= FORWARD + length * tick:
                shift = end - packet.pts
                if not warned:
                    note = "%r: its clock jumps at %s. What follows is timed as if it did not."
                    log.warning(note, str(path), player_time((end - first) * tick))
                    warned = True
            last = packet.dts
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            end = max(end, packet.pts + (length or 1))
        if packet.size:
            yield packet


def _to_stated_end(path: Path, container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    import av

    tick = float(stream.time_base or 0)
    ticks = stream.duration or 0
    # Matroska states only the length of the whole, which may be that of the sound.
    stated = ticks * tick or (container.duration or 0) / 1e6
    if container.format.name == "avi":  # FFmpeg scales its duration to the file's size
        stated = stream.frames * tick if stream.frames < UNKNOWN_COUNT else 0
    origin = (stream.start_time or 0) * tick if ticks else 0.0
    reached, damaged = 0.0, False
    try:
        for packet in container.demux(stream) if ticks else container.demux():
            if packet.pts is not None and packet.time_base:
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, end - origin)
            if packet.size and packet.stream_index == stream.index:
                yield packet
    except av.InvalidDataError:
        damaged = True
    if stated > reached + max(SHORT, 2 / float(stream.average_rate or 25)):
        log.warning("%r is cut off at %.1f s of %.1f s.", str(path), reached, stated)
    elif damaged:
        log.warning("%r cannot be read past %.1f s.", str(path), reached)

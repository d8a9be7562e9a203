"""The time to a match's first frame, and to its clip: `python -m benchmarks.playback VIDEO`.

The video's packets are repeated until they fill an hour, in each container.
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import av
import numpy as np

from reid_sdk import Gallery
from reid_sdk.cli.run import run_command
from reid_sdk.gallery import NewEntry
from reid_sdk.indexing.crops import describe
from reid_sdk.investigation import Footage

HOUR, AT = 3600, 3541.0


def repeat(video: Path, hour: Path) -> None:
    with av.open(str(hour), "w") as out:
        stream, shift, tick = None, 0, 0
        while shift * tick < HOUR:
            with av.open(str(video)) as source:
                own = source.streams.video[0]
                stream, tick = stream or out.add_stream_from_template(own), own.time_base
                for packet in filter(lambda one: one.size, source.demux(own)):
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    out.mux(packet)
                shift += own.duration


def main(video: Path) -> None:
    for suffix in (".mp4", ".mkv", ".ts"):
        with tempfile.TemporaryDirectory() as folder, Gallery() as gallery:
            repeat(video, hour := Path(folder, f"hour{suffix}"))
            where = {"source": str(hour), "offset": AT, "first": AT - 20, "last": AT + 20}
            new = NewEntry(np.ones(gallery.model.manifest.dimension), kind="indexed", **where)
            entry = gallery.entry(*gallery.write([new], [describe(hour)]))
            for read in (Footage.still, Footage.clip):
                start = time.process_time()
                read(Footage(gallery, entry))
                print(f"{suffix} {read.__name__}: {time.process_time() - start:.2f} s of CPU")


if __name__ == "__main__":
    run_command(main)

"""Indexing a recording, beside only decoding it: `python -m benchmarks.recordings`."""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av

from benchmarks.report import hardware, publish, table
from benchmarks.research_data import DATA
from reid_sdk.video.files import duration
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Sampler

SECONDS, ROUNDS = 120, 2


def encode_sequence(path: Path) -> Path:
    """MOT16-09, which is 1080p and crowded, with a key frame every two seconds."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("h264", 30, {"crf": "20", "preset": "veryfast", "g": "60"})
        stream.codec_context.width, stream.codec_context.height = 1920, 1080
        for frame in FrameFolder(DATA / "mot/MOT16-09", None).sample(Sampler(None)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame.picture, "bgr24")))
        video.mux(stream.encode())
    return path


def loop(clip: Path, path: Path) -> Path:
    with av.open(str(clip)) as source, av.open(str(path), "w") as video:
        original = source.streams.video[0]
        stream = video.add_stream_from_template(original)
        for turn in range(math.ceil(SECONDS / duration(clip))):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(original)):
                packet.pts += turn * original.duration
                packet.dts += turn * original.duration
                packet.stream = stream
                video.mux(packet)
    return path


def decode(path: Path) -> None:
    with av.open(str(path)) as video:
        video.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in video.decode(video=0):
            pass


def index(path: Path, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = "index", str(path), "--gallery", f"{folder}/g.db", "--time", "2026-05-04T08:00Z"
        subprocess.run([sys.executable, "-m", "reid_sdk.cli", *command, *options], check=True)


def seconds(job: Callable[..., None], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(epilog="Other options go to reid index.", allow_abbrev=False)
    parser.add_argument("--clip", type=Path, help="An MP4 file to loop, in place of MOT16-09.")
    parser.add_argument("--publish", action="store_true")
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = given.clip or encode_sequence(Path(folder, "clip.mp4"))
        path = loop(clip, Path(folder, "looped.mp4"))
        index(clip, *options)  # which may download the detector
        rounds = [(seconds(decode, path), seconds(index, path, *options)) for _ in range(ROUNDS)]
        decoding, indexing = (duration(path) / min(times) for times in zip(*rounds, strict=True))
    rows = [
        {
            "Job": job,
            "Hours of video in an hour": f"{speed:.1f}",
            "Speed, over decoding's": f"{speed / decoding:.2f}",
        }
        for job, speed in [
            ("Decoding every frame, and nothing else", decoding),
            (f"`{' '.join(['reid index', *options])}`", indexing),
        ]
    ]
    publish("recordings", f"{table(rows)}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()

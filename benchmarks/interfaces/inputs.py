"""The inputs, made from the research data when first asked for."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cache, cached_property
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import numpy as np

from benchmarks.research_data import DATA, MARKET, write_rows
from benchmarks.server_process import ServerProcess
from reid_sdk import ReIdentifier
from reid_sdk.gallery import NewEntry
from reid_sdk.images import find_images
from reid_sdk.indexing import describe
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Sampler
from reid_sdk.video.recordings import Recording
from reid_sdk.visualize.annotate import annotating
from serving.client import Client

ENTRIES, QUERIES = (100, 6_000, 60_000), 100
SEQUENCE, RATE = DATA / "mot/PETS09-S2L1", 7  # frames a second
LAP = 30  # seconds of it, which a longer video repeats
DISTINCT = 6_000  # pictures, whose vectors a larger gallery repeats with noise
NAMED_EVERY = 5  # entries
BOX = (300, 200, 340, 300)


class Served(NamedTuple):
    """One gallery file, open in this process and in a server's."""

    path: Path
    reid: ReIdentifier
    client: Client


class Inputs(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._root, self._numbers = Path(self.enter_context(TemporaryDirectory())), count()
        self.reid = self.enter_context(ReIdentifier())
        self.pictures = list(find_images(MARKET / "bounding_box_train"))
        self.folder, self.served, self.video = map(cache, (self._folder, self._served, self._video))
        self.recorded = cache(self._recorded)

    def new(self, suffix: str = ".db") -> Path:
        return self._root / f"{next(self._numbers)}{suffix}"

    def labelled(self, size: int) -> Path:
        """A CSV file of `size` pictures, spread over enough people to calibrate on."""
        pictures = self.pictures[:: 1 if size >= 1_000 else 5][:size]
        return write_rows(self.new(".csv"), [(p, p.name[:4], p.name[6], "") for p in pictures])

    def _folder(self, size: int, *, by_camera: bool = False) -> Path:
        root = self.new("")
        for picture in self.pictures[:size]:
            folder = root / picture.name[5:7] if by_camera else root
            folder.mkdir(parents=True, exist_ok=True)
            (folder / picture.name).symlink_to(picture)
        return root

    @cached_property
    def _embedded(self) -> list[tuple[Path, bytes, np.ndarray]]:
        paths = self.pictures[:DISTINCT]
        return list(zip(paths, map(Path.read_bytes, paths), self.reid.embed(paths), strict=True))

    def _entries(self, size: int) -> list[NewEntry]:
        entries, rng = [], np.random.default_rng(0)
        for at in range(size):
            lap, (path, picture, vector) = at // DISTINCT, self._embedded[at % DISTINCT]
            name = None if at % NAMED_EVERY else f"{path.name[:4]}-{lap}"
            entries.append(
                NewEntry(
                    vector + bool(lap) * 0.04 * rng.standard_normal(len(vector), np.float32),
                    name,
                    "enrolled" if name else "indexed",
                    camera=path.name[5:7],
                    source=f"/crops/{lap}/{path.name}",
                    thumbnail=picture,
                )
            )
        return entries

    def _served(self, size: int) -> Served:
        served = self._serve()
        served.reid.gallery.write(self._entries(size))
        return served

    def _recorded(self, size: int) -> Served:
        """Appearances of ten seconds, four to a person, that all lie in one recording."""
        served, source, entries = self._serve(), describe(self.video(LAP).path), self._entries(size)
        for at, entry in enumerate(entries):
            entry.who, entry.kind, entry.source, entry.box = None, "indexed", source.path, BOX
            entry.time, entry.offset = 1.8e9 + 20 * at, 5 + at % 20
            entry.first, entry.last = entry.offset - 5, entry.offset + 5
        people = [entries[at : at + 4] for at in range(0, size, 4)]
        served.reid.gallery.write_people(people, [source])
        return served

    def _serve(self) -> Served:
        reid = self.enter_context(ReIdentifier(gallery=(gallery := self.new())))
        server = self.enter_context(ServerProcess("--gallery", gallery))
        return Served(gallery, reid, self.enter_context(Client(server.url)))

    def _video(self, seconds: int) -> Recording:
        """H.264, with the sequence's published detections."""
        recording = Recording(self.new(".mp4"), "a", 1.8e9, self.new(".txt"))
        frames, laps = min(seconds, LAP) * RATE, range(max(1, seconds // LAP))
        if seconds > LAP:
            _repeat(self.video(LAP).path, recording.path, laps)
        else:
            with annotating(recording.path) as add:
                read = FrameFolder(SEQUENCE, None).sample(Sampler(None))
                for frame in takewhile(lambda frame: frame.number <= frames, read):
                    add(frame, [])
        rows = np.loadtxt(SEQUENCE / "det/det.txt", delimiter=",")[:, :7]
        rows = rows[rows[:, 0] <= frames]
        rows = np.vstack([rows + np.eye(7)[0] * lap * frames for lap in laps])
        np.savetxt(recording.detections, rows, "%g", ",")
        return recording


def _repeat(source: Path, target: Path, laps: range) -> None:
    with av.open(str(source)) as first, av.open(str(target), "w") as longer:
        stream = longer.add_stream_from_template(first.streams.video[0])
        for lap in laps:
            with av.open(str(source)) as again:
                for packet in (packet for packet in again.demux() if packet.size):
                    shift = round(lap * LAP / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    longer.mux(packet)

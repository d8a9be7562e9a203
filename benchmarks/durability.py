"""Kill processes while they write to one gallery: `python -m benchmarks.durability`."""

from __future__ import annotations

import itertools
import multiprocessing
import random
import tempfile
import time
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

import numpy as np

from benchmarks.report import publish
from reid_sdk import Gallery

ENTRIES_A_WRITE = 5


def _write_until_killed(path: Path, writer: int, pipe: Connection) -> None:
    gallery, rng = Gallery(path), np.random.default_rng(writer)
    for number in itertools.count():
        name = f"{writer}-{number}"
        gallery.add(name, rng.standard_normal((ENTRIES_A_WRITE, gallery.model.manifest.dimension)))
        pipe.send(name)


def kill_writers(path: Path, writers: int, kills: int) -> tuple[int, int]:
    """Return how many writes were acknowledged, and how many are missing or torn."""
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["reid_sdk"])
    running, acknowledged = {}, []
    for number in range(kills + writers - 1):
        ours, theirs = context.Pipe(duplex=False)
        running[ours] = context.Process(target=_write_until_killed, args=(path, number, theirs))
        running[ours].start()
        theirs.close()
        while len(running) >= writers or (number == kills + writers - 2 and running):
            busy = rng.choice(wait(running))  # it has just written, so it is about to again
            time.sleep(rng.uniform(0, 0.02))
            process = running.pop(busy)
            process.kill()
            process.join()
            if process.exitcode == 1:
                raise RuntimeError("a writer failed by itself")
            with suppress(EOFError), busy:
                while True:
                    acknowledged.append(busy.recv())
    with Gallery(path) as gallery:
        held = Counter(entry.name for entry in gallery.entries())
        assert len(gallery) == held.total()
    return len(acknowledged), sum(held[name] != ENTRIES_A_WRITE for name in {*acknowledged, *held})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        done, lost = kill_writers(Path(folder, "g.db"), writers=8, kills=100)
    publish(
        "durability",
        f"With 8 processes writing to one file and 100 killed in mid-run, {lost} of {done:,} "
        "acknowledged writes were lost or torn.",
    )

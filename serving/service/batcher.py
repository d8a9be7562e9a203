"""Lets concurrent requests share passes of the model.

Nothing waits for a batch to fill: a free worker takes whatever has gathered while it was busy.
Crops come decoded, so a worker needs the GIL only between passes, and one request's bad picture
never reaches another's batch.
"""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from reid_sdk.embedder import Embedder

type Outputs = list[np.ndarray]


class _Job(NamedTuple):
    crops: np.ndarray  # no more than one pass takes
    future: asyncio.Future[Outputs]


class Batcher:
    def __init__(self, embedder: Embedder, on_pass: Callable[[int], object]) -> None:
        self._embedder, self._on_pass = embedder, on_pass
        self._jobs: deque[_Job] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._workers = [
            threading.Thread(target=self._work, name="reid-batch") for _ in range(embedder.streams)
        ]
        for worker in self._workers:
            worker.start()

    async def run(self, crops: np.ndarray) -> Outputs:
        """Each output of the model, for one or more (N, H, W, 3) crops at its size."""
        loop, step = asyncio.get_running_loop(), self._embedder.batch
        starts = range(0, len(crops), step)
        jobs = [_Job(crops[at : at + step], loop.create_future()) for at in starts]
        with self._changed:
            self._jobs += jobs
            self._changed.notify(len(jobs))
        if len(jobs) == 1:
            return await jobs[0].future
        parts = await asyncio.gather(*(job.future for job in jobs))
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def close(self) -> None:
        """Finish the jobs that are waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        # A worker that wakes must not take the event loop's core, as the loop brings the next work.
        if sys.platform == "linux":
            with suppress(OSError):  # some sandboxes forbid it, which costs only a little speed
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        while jobs := self._gather():
            crops = [job.crops for job in jobs]
            # NumPy would let go of the GIL for each crop, and wait for the event loop to return it.
            joined = np.frombuffer(bytearray().join(part.data for part in crops), np.uint8)
            result: Outputs | Exception
            try:
                result = self._embedder.run(joined.reshape(-1, *crops[0].shape[1:]))
                self._on_pass(len(result[0]))
            except Exception as error:
                result = error
            if not (loop := jobs[0].future.get_loop()).is_closed():
                loop.call_soon_threadsafe(_share_out, jobs, result)

    def _gather(self) -> list[_Job]:
        jobs, room = [], self._embedder.batch
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            while self._jobs and len(self._jobs[0].crops) <= room:
                jobs.append(self._jobs.popleft())
                room -= len(jobs[-1].crops)
        return jobs


def _share_out(jobs: list[_Job], result: Outputs | Exception) -> None:
    end = 0
    for crops, future in jobs:
        start, end = end, end + len(crops)
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result([output[start:end] for output in result])

"""Lets concurrent requests share passes of the model.

Nothing waits for a batch to fill: a free worker takes whatever has gathered while it was busy.
"""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

import numpy as np

from reid_sdk.embedder import Batch, Embedder
from reid_sdk.errors import ImageError
from serving.schemas import Upload

WORKERS = 2  # one feeds the model while the other hands its results back
PICTURES_AT_ONCE = 256


@dataclass(slots=True)
class _Job:
    pictures: Sequence[Upload | np.ndarray]
    future: asyncio.Future[list[np.ndarray]]
    parts: list[list[np.ndarray]] = field(default_factory=list)
    filled: int = 0
    error: BaseException | None = None

    def take(self, batch: Batch, start: int) -> int:
        """Keep this job's rows of `batch`, which begin at `start`. Return where they end."""
        end = min(start + len(self.pictures) - self.filled, len(batch.images))
        for row, failure in batch.failures.items():
            if start <= row < end and self.error is None:
                upload = self.pictures[self.filled + row - start]
                assert isinstance(upload, Upload)
                # The embedder names a picture by its place among everybody's.
                self.error = ImageError(f"{upload.label}: {str(failure).partition(': ')[2]}")
        self.parts.append([array[start:end] for array in (batch.crops, *batch.outputs)])
        self.filled += end - start
        return end


class Batcher:
    def __init__(self, embedder: Embedder, on_pass: Callable[[int], object]) -> None:
        self._embedder, self._on_pass = embedder, on_pass
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._workers = [
            threading.Thread(target=self._work, name="reid-batch") for _ in range(WORKERS)
        ]
        for worker in self._workers:
            worker.start()

    def run(self, pictures: Sequence[Upload | np.ndarray]) -> asyncio.Future[list[np.ndarray]]:
        """The crops of one or more pictures, and then each output of the model for them."""
        job = _Job(pictures, asyncio.get_running_loop().create_future())
        self._jobs.put(job)
        return job.future

    def close(self) -> None:
        """Finish the jobs that are waiting."""
        self._jobs.put(None)
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            self._serve(self._gather(job))
        self._jobs.put(None)  # for the next worker

    def _gather(self, first: _Job) -> deque[_Job]:
        jobs, count = deque([first]), len(first.pictures)
        while count < PICTURES_AT_ONCE:
            try:
                job = self._jobs.get_nowait()
            except Empty:
                break
            if job is None:
                self._jobs.put(None)
                break
            jobs.append(job)
            count += len(job.pictures)
        return jobs

    def _serve(self, jobs: deque[_Job]) -> None:
        alone = len(jobs) == 1
        try:
            self._embed(jobs)
        except Exception as error:
            for job in jobs:  # one request's fault must not become the others'
                if alone:
                    job.error = error
                    _hand_back([job])
                else:
                    self._serve(deque([_Job(job.pictures, job.future)]))

    def _embed(self, jobs: deque[_Job]) -> None:
        images = [p.data if isinstance(p, Upload) else p for job in jobs for p in job.pictures]
        for batch in self._embedder.batches(images, keep_going=True):
            self._on_pass(len(batch.images))
            row, done = 0, []
            while row < len(batch.images):
                row = jobs[0].take(batch, row)
                if jobs[0].filled == len(jobs[0].pictures):
                    done.append(jobs.popleft())
            _hand_back(done)


def _hand_back(jobs: list[_Job]) -> None:
    if jobs and not (loop := jobs[0].future.get_loop()).is_closed():
        loop.call_soon_threadsafe(_resolve, jobs)


def _resolve(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if job.error:
            job.future.set_exception(job.error)
        elif len(job.parts) == 1:
            job.future.set_result(job.parts[0])
        else:
            job.future.set_result([np.concatenate(parts) for parts in zip(*job.parts, strict=True)])

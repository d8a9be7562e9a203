"""Running the tables' jobs side by side, in processes of one thread each."""

from __future__ import annotations

import logging
import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from reid_sdk.io.files import replacing

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
FAILURE = "failure.txt"

log = logging.getLogger(__name__)


class Job(NamedTuple):
    name: str
    folder: Path  # its log goes here, and no two jobs in one folder are run
    work: Callable[[str], None]  # given the device


def run_jobs(workers: Sequence[str], ready: Mapping[str, Callable[[], Iterable[Job]]]) -> list[Job]:
    """Run until no job is left, and return those that failed. `workers` names each one's device.

    A free worker takes the first of its device's `ready` jobs. They are listed afresh whenever a
    job ends, so one can wait for others. A failure costs only that worker's process.
    """
    os.environ.update(dict.fromkeys(THREADS, "1"))  # the workers read them as they import
    pools = [_pool() for _ in workers]
    running: dict[Future[None], tuple[int, Job]] = {}
    taken, failed = set(), []
    try:
        while True:
            for at in sorted(set(range(len(workers))) - {at for at, _ in running.values()}):
                if job := next((j for j in ready[workers[at]]() if j.folder not in taken), None):
                    taken.add(job.folder)
                    (job.folder / FAILURE).unlink(missing_ok=True)
                    log.info("%s: started on %s in %s", job.name, workers[at], job.folder.name)
                    running[pools[at].submit(_work, job, workers[at])] = at, job
            if not running:
                return failed
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                at, job = running.pop(future)
                if error := future.exception():
                    log.error("%s: failed: %r", job.name, error)
                    with replacing(job.folder / FAILURE) as draft:
                        draft.write_text("".join(traceback.format_exception(error)), "utf-8")
                    failed.append(job)
                    pools[at].shutdown()  # a process cannot use its GPU again after some errors
                    pools[at] = _pool()
                else:
                    log.info("%s: done", job.name)
    finally:
        for pool in pools:
            pool.shutdown()


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _work(job: Job, device: str) -> None:
    job.folder.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(
        filename=job.folder / "log.txt", format="%(asctime)s %(message)s", force=True
    )
    logging.getLogger("training").setLevel(logging.INFO)
    job.work(device)

"""A recipe from start to end: its data and teacher, the loop, and then post-processing."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from reid_sdk.errors import DeviceError, ReidError
from reid_sdk.model.manifest import UNCALIBRATED
from training.compute.distributed import Distributed, process_group
from training.compute.hardware import choose_device
from training.engine.checkpoint import Checkpoint
from training.engine.loop import Run
from training.engine.recipe import Recipe
from training.engine.run_data import read_run_data
from training.engine.run_folder import RunFolder
from training.engine.validation import with_quality
from training.methods.base import Method, RunContext
from training.methods.distillation import Distillation, Teacher
from training.networks.base import ProjectionNet
from training.postprocess.discriminants import refit_projection
from training.postprocess.whitening import whiten_projection
from training.teacher import load_teacher

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    device: str = "auto",
    target: Sequence[Path] = (),
    minutes: float = math.inf,
) -> Path:
    """Train into `out`, or resume the run that is there. Return the path of the best checkpoint.

    `data` is labelled, and `target` is not. The schedule is squeezed to end `minutes` from now.
    """
    deadline = time.monotonic() + 60 * minutes
    with on_device(device) as dist:
        if dist.world_size > 1 and deadline < math.inf:
            raise ReidError("--minutes needs one process: with several, lower --epochs")
        run = begin(recipe, data, target, out, dist)
        if (seconds := deadline - time.monotonic()) <= 0:
            raise ReidError("preparing the run left no time to train: raise --minutes")
        complete(run, seconds)
        if dist.is_main and not (best := Checkpoint.load(run.folder.best)).calibration:
            log.warning(
                "%s had too few held-out people, or none, to learn how strangers score. %s",
                run.folder.best,
                UNCALIBRATED.format(model=run.folder.best.with_suffix(".onnx")),
            )
        elif dist.is_main:
            with_quality(best, run.data, dist.device).save(run.folder.best)
    return run.folder.best


@contextmanager
def on_device(device: str) -> Iterator[Distributed]:
    with process_group(choose_device(device)) as dist:
        try:
            yield dist
        except torch.OutOfMemoryError as error:
            raise DeviceError("the GPU ran out of memory: lower method.people") from error


def begin(
    recipe: Recipe,
    data: Sequence[Path],
    target: Sequence[Path],
    out: Path,
    dist: Distributed,
    teacher: Teacher | None = None,
) -> Run:
    build: Callable[[RunContext], Method] = recipe.method.build
    if recipe.teacher and recipe.method.kind == "classifier":
        teacher = teacher or load_teacher(recipe.teacher, dist.device)
        build = partial(Distillation, recipe.method, teacher, recipe.copies, recipe.seed)
    elif recipe.copies:
        raise ReidError("the recipe's copies are for a teacher: give --set teacher=MODEL")
    return Run(recipe, read_run_data(recipe, data, target), RunFolder(out), dist, build)


def complete(run: Run, seconds: float = math.inf) -> None:
    """Train, and offer best.pt the last epoch post-processed. last.pt stays as trained."""
    run.fit(seconds)
    recipe, network, people, edited = run.recipe, run.network, run.data.people, None
    if recipe.epochs and (recipe.whitening or (recipe.discriminants and people)):
        assert isinstance(network, ProjectionNet)
        if recipe.whitening:
            count = len(people.samples) + len(run.data.target)
            whiten_projection(network, run.encoder, count, recipe.whitening)
        else:
            refit_projection(network, run.encoder, people)
        run.dist.broadcast_buffers(network)
        edited = run.checkpoint()
    if not (recipe.epochs and run.dist.is_main):
        return
    best = Checkpoint.load(run.folder.best)
    # Whitening is kept whatever its mAP, since its gain is in open-set identification.
    if edited and not recipe.whitening:
        before, after = (c.provenance.scores["validation"].mean_ap for c in (best, edited))
        log.info("With discriminants, mean_ap is %.4g against %.4g.", after, before)
        edited = edited if after > before else None
    if edited:
        edited.save(run.folder.best)
    elif best.epoch == 0:
        log.warning("No epoch beat the start on validation, so best.pt is the start.")

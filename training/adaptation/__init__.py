"""Adapting a model to one site's cameras, with no source set."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from reid_sdk.model import ModelFile
from training.adaptation.plan import Plan
from training.engine.checkpoint import Checkpoint
from training.pipeline import on_device

log = logging.getLogger(__name__)


def adapt(
    target: Path,
    out: Path,
    *,
    start: str | Path = "default",
    teacher: str | Path | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
    labelled: bool = False,
    deadline: float = math.inf,
) -> Path:
    """Train on `target` into the folder `out`, and return the checkpoint.

    From a `start` that is a model file, the result is a model file too.

    `target` has one subfolder for each camera, or is a set for `--data` if `labelled`. `overrides`
    are as for `reid train --set`. Training is squeezed to end by `deadline`, a `time.monotonic()`.
    """
    with on_device(device) as dist:
        plan = Plan(str(start), str(teacher or ""), overrides, dist, labelled=labelled)
        result = plan.run(target, out, deadline)
    if result.worse:
        log.warning("%s The original is kept.", *result.comparisons)
    if isinstance(kept := result.kept, ModelFile):
        kept.save(path := out / "adapted.onnx")
    # A finished run would cluster afresh, and so move to another embedding space.
    elif not (path := out / "adapted.pt").exists() or Checkpoint.load(path).epoch != kept.epoch:
        kept.save(path)
    return path

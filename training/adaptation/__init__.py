"""Adapting a model to one site's cameras, with no source set."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from training.adaptation.fine_tuning import fine_tune
from training.adaptation.plan import Plan
from training.pipeline import on_device

log = logging.getLogger(__name__)


def adapt(
    target: Path,
    out: Path,
    *,
    start: str | Path = "default",
    overrides: Sequence[str] = (),
    device: str = "auto",
    labelled: bool = False,
    deadline: float = math.inf,
) -> Path:
    """Train on `target` into the folder `out`, and return the checkpoint.

    `target` has one subfolder for each camera, or is a set for `--data` if `labelled`. `overrides`
    are as for `reid train --set`. Training is squeezed to end by `deadline`, a `time.monotonic()`.
    """
    plan, path = Plan.make(str(start), overrides, labelled=labelled), out / "adapted.pt"
    with on_device(device) as dist:
        run = plan.begin(target, out, dist)
        if not (run.history and run.finished and path.exists()):
            result = fine_tune(run, plan.original, deadline)
            if result.worse:
                log.warning("%s The original is kept.", *result.comparisons)
            result.kept.save(path)
    return path

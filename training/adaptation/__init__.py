"""Adapting a model to one site's cameras, with no source set."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reid_sdk.errors import ReidError
from training.adaptation.fine_tuning import fine_tune
from training.compute.distributed import Distributed
from training.engine.checkpoint import Checkpoint
from training.engine.loop import Run
from training.engine.recipe import Recipe, load_recipe
from training.pipeline import begin, on_device

log = logging.getLogger(__name__)


RECIPES = {  # by whether there is a trained start, and whether there are labels
    (True, False): "adapt",
    (True, True): "fine-tune",
    (False, False): "adapt-imagenet",
    (False, True): "default",
}


@dataclass(frozen=True)
class Plan:
    original: Checkpoint | None  # the trained start
    recipe: Recipe
    labelled: bool

    @classmethod
    def make(cls, start: str, overrides: Sequence[str], *, labelled: bool) -> Plan:
        original = None if start == "imagenet" else Checkpoint.load(start)
        name = RECIPES[original is not None, labelled]
        if not original:
            return cls(None, load_recipe(name, overrides), labelled)
        if original.recipe.network.kind == "qaconv":
            raise ReidError(
                f"{start}: a QAConv network cannot be adapted; train it with reid train"
            )
        own = original.recipe.optimiser
        inherited = [
            f"optimiser.{key}={json.dumps(getattr(own, key))}"
            for key in ("backbone_factor", "frozen")
        ]
        values = dict(load_recipe(name, [*inherited, *overrides]))
        values |= {"start": start, "network": original.recipe.network}
        return cls(original, Recipe.checked(values, name), labelled)

    def begin(self, target: Path, out: Path, dist: Distributed) -> Run:
        sets = ([target], []) if self.labelled else ([], [target])
        return begin(self.recipe, *sets, out, dist)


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

"""How a start is adapted: by which recipe, and whether by training or in closed form."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from reid_sdk.datasets import read_dataset, read_unlabelled
from reid_sdk.errors import ReidError
from reid_sdk.evaluation.timing import median_seconds
from reid_sdk.model import ModelFile
from training.adaptation.closed_form import refit
from training.adaptation.fine_tuning import fine_tune
from training.adaptation.result import Adaptation
from training.compute.distributed import Distributed
from training.engine.checkpoint import Checkpoint, load_weights
from training.engine.recipe import Recipe, load_recipe
from training.engine.run_data import read_run_data
from training.pipeline import begin
from training.teacher import load_teacher

RECIPES = {  # by whether there is a trained start, and whether there are labels
    (True, False): "adapt",
    (True, True): "fine-tune",
    (False, False): "adapt-imagenet",
    (False, True): "default",
}
WARM_DISTILLATION = ("keep_statistics=true", "optimiser.rate=1e-3", "optimiser.weight_decay=0")
TEACHER_SHARE, MOST_COPIES, MOST_TARGETS = 0.3, 48, 100_000  # of the time; of each picture; in all
TIMED = 16  # pictures


class Plan:
    """Making one checks every option, before any time goes on gathering pictures."""

    def __init__(
        self,
        start: str,
        teacher: str | None,
        overrides: Sequence[str],
        dist: Distributed,
        *,
        labelled: bool,
    ) -> None:
        self.original = original = None if start == "imagenet" else load_weights(start)
        self._dist, self._labelled = dist, labelled
        name, changes = RECIPES[original is not None, labelled], list[str]()
        if teacher and not labelled:
            name, changes = "adapt-distil", [*WARM_DISTILLATION] if original else []
        if teacher:
            changes.append(f"teacher={json.dumps(teacher, ensure_ascii=False)}")
        if isinstance(original, Checkpoint):
            own = original.recipe.optimiser.model_dump(include={"backbone_factor", "frozen"})
            changes += [f"optimiser.{key}={json.dumps(value)}" for key, value in own.items()]
        values = dict(load_recipe(name, [*changes, *overrides]))
        if isinstance(original, Checkpoint):
            qaconv = original.recipe.network.kind == "qaconv"
            values |= {"start": start, "network": original.recipe.network}
        else:
            qaconv = bool(original and original.manifest.matcher)
        if qaconv:
            raise ReidError(f"{start}: QAConv cannot be adapted; train it with reid train")
        if isinstance(original, ModelFile) and values["teacher"]:
            raise ReidError(
                f"{start} is a model file, which cannot be trained: with a teacher, "
                "--start must be default, imagenet or a checkpoint"
            )
        self.recipe = Recipe.checked(values, name)
        self._teacher = load_teacher(values["teacher"], dist.device) if values["teacher"] else None
        self._fit_copies = bool(teacher) and not any(
            change.partition("=")[0].strip() == "copies" for change in overrides
        )

    def teacher_capacity(self, seconds: float) -> float:
        """How many pictures the teacher, if any, can embed in its share of `seconds`."""
        if not (teacher := self._teacher):
            return math.inf
        images = torch.rand(TIMED, 3, *self.recipe.network.size, device=self._dist.device)
        with torch.no_grad():
            each = median_seconds(lambda: teacher.embed(images).cpu(), 0) / TIMED
        return min(MOST_TARGETS, TEACHER_SHARE * seconds / each)

    def run(self, target: Path, out: Path, deadline: float) -> Adaptation:
        recipe, sets = self.recipe, ([target], []) if self._labelled else ([], [target])
        if isinstance(self.original, ModelFile):
            return refit(self.original, recipe, read_run_data(recipe, *sets))
        if self._fit_copies and deadline < math.inf:
            count = len(read_dataset(target).train if self._labelled else read_unlabelled(target))
            each = self.teacher_capacity(deadline - time.monotonic()) / max(1, count)
            recipe = recipe.model_copy(update={"copies": int(max(0, min(MOST_COPIES, each - 1)))})
        run = begin(recipe, *sets, out, self._dist, self._teacher)
        return fine_tune(run, self.original, deadline)

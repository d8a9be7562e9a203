"""The training runs behind docs/method-results.md. Each is kept, and resumes if it was stopped.

The tables read only a run's JSON files, which name no path and so can move between machines.
"""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from pydantic import BaseModel

from benchmarks.method_scores import score_checkpoint
from benchmarks.report import hardware
from benchmarks.research_data import DATA
from reid_sdk.datasets import read_dataset
from reid_sdk.io.files import replacing
from reid_sdk.model.manifest import Score
from training import pipeline
from training.compute.distributed import Distributed
from training.engine.checkpoint import Checkpoint
from training.engine.recipe import Recipe, load_recipe

REVISION = 3  # raise it when a change of code or of a default outdates the kept runs
RUNS = DATA / f"method-runs-{REVISION}"


class Record(BaseModel):
    device: str
    minutes: float | None  # on a CPU, of processor time; None if the run was resumed
    epochs: int
    cut_off: bool  # by the time limit
    validation: float | None  # best.pt's mAP on the held-out training identities, if it has any


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    data: Path
    target: Sequence[Path] = ()

    @classmethod
    def of(cls, recipe: str, data: Path, *overrides: str, target: Path | None = None) -> Trial:
        return cls(load_recipe(recipe, overrides), data, [target] if target else [])

    def changed(self, **values: object) -> Trial:
        return replace(self, recipe=self.recipe.model_copy(update=values))

    @property
    def folder(self) -> Path:
        """Named for all that shapes the run, but for defaults, so that a new key keeps the name."""
        recipe, sets = self.recipe, [path.name for path in (self.data, *self.target)]
        key = f"{recipe.network.kind} {recipe.model_dump_json(exclude_defaults=True)} {sets}"
        return RUNS / f"{recipe.method.kind}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    @property
    def best(self) -> Path:
        return self.folder / "best.pt"

    @property
    def record(self) -> Record | None:
        """None until training has ended."""
        kept = self.folder / "run.json"
        return Record.model_validate_json(kept.read_bytes()) if kept.exists() else None

    def score(self, split: Path) -> Score | None:
        kept = self.folder / f"{split.stem}.json"
        return Score.model_validate_json(kept.read_bytes()) if kept.exists() else None

    def run(self, splits: Sequence[Path], device: str, seconds: float = math.inf) -> None:
        """Do what is left of training, within `seconds`, and of scoring."""
        with pipeline.on_device(device) as dist:
            if not (self.record and self.best.exists()):
                self._keep("run", self._train(dist, seconds))
            for split in splits:
                if not self.score(split):
                    sides = read_dataset(split).test_split()
                    self._keep(split.stem, score_checkpoint(self.best, *sides, dist))

    def _train(self, dist: Distributed, seconds: float) -> Record:
        run = pipeline.begin(self.recipe, [self.data], self.target, self.folder, dist)
        began, used, resumed = time.monotonic(), time.process_time(), bool(run.losses)
        pipeline.complete(run, seconds)
        spent, used = time.monotonic() - began, time.process_time() - used
        validation = Checkpoint.load(self.best).provenance.scores.get("validation")
        on_gpu = dist.device.type == "cuda"
        return Record(
            device=torch.cuda.get_device_name() if on_gpu else hardware(torch.get_num_threads()),
            minutes=None if resumed else (spent if on_gpu else used) / 60,
            epochs=len(run.losses),
            cut_off=spent >= seconds,
            validation=validation.mean_ap if validation else None,
        )

    def _keep(self, name: str, values: BaseModel) -> None:
        with replacing(self.folder / f"{name}.json") as draft:
            draft.write_text(values.model_dump_json())

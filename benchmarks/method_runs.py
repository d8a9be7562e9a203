"""The training runs behind docs/method-results.md. Each is kept, and resumes if it was stopped."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.research_data import DATA
from export.onnx import export_checkpoint
from reid_sdk.datasets import read_dataset
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.models import score_model
from reid_sdk.io.files import replacing
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Score
from training.engine.recipe import Recipe, load_recipe
from training.pipeline import train

REVISION = 2  # raise it when a change of code outdates the kept runs
RUNS = DATA / f"method-runs-{REVISION}"

log = logging.getLogger(__name__)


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
        """Named for all that shapes the run."""
        key = self.recipe.model_dump_json() + str([p.name for p in (self.data, *self.target)])
        return RUNS / f"{self.recipe.method.kind}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    @property
    def trained(self) -> bool:
        return (self.folder / "model.onnx").exists()

    @property
    def model(self) -> ModelFile:
        return ModelFile.load(self.folder / "model.onnx")

    @property
    def validation(self) -> float | None:
        """The best mAP on the held-out training identities, if the run has any."""
        lines = (self.folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
        epochs = map(json.loads, lines[1:])
        return max((epoch["mean_ap"] for epoch in epochs if "mean_ap" in epoch), default=None)

    def score(self, split: Path) -> Score | None:
        kept = self._kept(split)
        return Score.model_validate_json(kept.read_bytes()) if kept.exists() else None

    def run(self, *splits: Path) -> None:
        """Do what is left of training, and of scoring the exported file as `reid evaluate` does."""
        if not self.trained:
            began = time.process_time()
            best = train(self.recipe, [self.data], self.folder, "auto", self.target)
            export_checkpoint(best, self.folder.name)[0].save(self.folder / "model.onnx")
            log.info("%s took %.0f s of processor time.", self.folder, time.process_time() - began)
        for split in splits:
            if not self.score(split):
                model, sides = self.model, read_dataset(split).test_split()
                with closing(Embedder(model, "cpu")) as embedder:
                    scores = score_model(embedder, model.manifest.matcher, *sides)
                with replacing(self._kept(split)) as draft:
                    score = Score(rank1=scores.rank1, mean_ap=scores.mean_ap)
                    draft.write_text(score.model_dump_json())

    def _kept(self, split: Path) -> Path:
        return self.folder / f"{split.stem}.json"

"""The training runs behind docs/method-results.md. Each is kept, and resumes if it was stopped."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.research_data import DATA, listed, write_rows
from export.onnx import export_checkpoint
from reid_sdk.datasets import Dataset, Sample, read_dataset
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.models import score_model
from reid_sdk.io.files import replacing
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Score
from training.engine.recipe import Recipe, load_recipe
from training.pipeline import train

RUNS = DATA / "method-runs"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    data: Sequence[Path]
    target: Sequence[Path] = ()

    @classmethod
    def of(cls, recipe: str, data: Path, *overrides: str, target: Path | None = None) -> Trial:
        return cls(load_recipe(recipe, overrides), [data], [target] if target else [])

    @cached_property
    def folder(self) -> Path:
        """Named for all that shapes the run, which is trained the first time it is asked for."""
        key = self.recipe.model_dump_json() + str([p.name for p in (*self.data, *self.target)])
        folder = RUNS / f"{self.recipe.method.kind}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
        if not (folder / "model.onnx").exists():
            began = time.process_time()
            best = train(self.recipe, self.data, folder, "cpu", self.target)
            export_checkpoint(best, folder.name)[0].save(folder / "model.onnx")
            log.info("%s took %.0f s of processor time.", folder, time.process_time() - began)
        return folder

    @property
    def model(self) -> ModelFile:
        return ModelFile.load(self.folder / "model.onnx")

    @property
    def history(self) -> list[dict[str, float]]:
        lines = (self.folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
        return [json.loads(line) for line in lines]

    @property
    def validation(self) -> str:
        return f"{max(row['mean_ap'] for row in self.history[1:]):.1f}"

    def score(self, split: Path, *, cosine: bool = False) -> Score:
        """As `reid evaluate` scores the exported file."""
        kept = self.folder / f"{split.stem}{'-cosine' if cosine else ''}.json"
        if not kept.exists():
            model, sides = self.model, read_dataset(split).test_split()
            matcher = None if cosine else model.manifest.matcher
            with closing(Embedder(model, "cpu")) as embedder:
                scores = score_model(embedder, matcher, *sides)
            with replacing(kept) as draft:
                draft.write_text(
                    Score(rank1=scores.rank1, mean_ap=scores.mean_ap).model_dump_json()
                )
            log.info("%s: %s", kept, kept.read_text())
        return Score.model_validate_json(kept.read_text())

    def cell(self, split: Path, *, cosine: bool = False) -> str:
        score = self.score(split, cosine=cosine)
        return f"{score.rank1:.1f} / {score.mean_ap:.1f}"


def cuhk03_detected() -> Path:
    """The first pair of cameras' training people, in the detector's boxes alone."""
    samples = read_dataset(listed("cuhk03-pair1")).train
    kept = [sample for sample in samples if sample.path.parent.name == "train_detected"]
    return write_list("cuhk03-detected", Dataset(train=kept))


def cuhk03_all() -> Path:
    """`cuhk03-all` with one query a person, which takes QAConv a fifth of the time."""
    dataset = read_dataset(listed("cuhk03-all"))
    queries = {sample.person: sample for sample in dataset.query}
    return write_list("cuhk03-all", Dataset(query=list(queries.values()), gallery=dataset.gallery))


def some_people(source: Path, count: int) -> Path:
    """A seeded `count` of a set's training people, and as many of its test people."""
    dataset, rng = read_dataset(source), np.random.default_rng(0)
    trained, tested = (
        set(rng.permutation(sorted({str(s.person) for s in part}))[:count])
        for part in (dataset.train, dataset.query)
    )
    parts = ((dataset.train, trained), (dataset.query, tested), (dataset.gallery, tested))
    kept = ([sample for sample in part if sample.person in people] for part, people in parts)
    return write_list(f"{source.stem}-{count}", Dataset(*kept))


def write_list(name: str, dataset: Dataset) -> Path:
    parts: dict[str, list[Sample]] = vars(dataset)
    rows = [(*sample, split) for split, part in parts.items() for sample in part]
    return write_rows(RUNS / f"{name}.csv", rows)

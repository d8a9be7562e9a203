"""Whether an adapted model beats its start. Only labels can say."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from export.source import load_source
from reid_sdk.datasets import read_dataset
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import extract
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.matching.calibration import Site, fit_calibration, thin
from reid_sdk.matching.nearest import cosine
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, Score


@dataclass(frozen=True)
class Verdict:
    text: str
    worse: bool = False
    score: Score | None = None
    calibration: Calibration | None = None


class Judge:
    """It scores the start at once, so that labels that cannot be used cost no training."""

    def __init__(self, val: Path | None, start: str, labelled: Path | None) -> None:
        self._sides = read_dataset(val).test_split() if val else None
        pictures = dict.fromkeys(sample for side in self._sides or () for sample in side)
        self._rows = {sample: row for row, sample in enumerate(pictures)}
        self._before: Score | None = None
        self.seconds = 0.0  # that a verdict will take
        if not self._sides:
            return
        if labelled and (shared := self.among(s.path for s in read_dataset(labelled).train)):
            raise DatasetError(f"{shared[0]}: --val must not hold pictures that are trained on")
        # With no trained start, the bundled model still shows that the labels can be scored.
        bundled = start in ("default", "imagenet")
        original = load_source(None, None if bundled else start, None, None)
        began, score = time.monotonic(), self._score(self._embed(original))
        self.seconds = 2 * (time.monotonic() - began)  # as long again to calibrate
        self._before = None if start == "imagenet" else score

    def __call__(self, model: ModelFile) -> Verdict:
        if not self._sides:
            return Verdict("Unverified: give --val labelled crops to learn whether it is better.")
        vectors = self._embed(model)
        before, after = self._before, self._score(vectors)
        if before is None:
            return Verdict(
                f"Rank-1 / mAP on --val is {_pair(after)}.", False, after, self._fit(vectors)
            )
        change = f"rank-1 / mAP on --val went from {_pair(before)} to {_pair(after)}."
        if after.mean_ap < before.mean_ap:
            return Verdict(f"Worse: {change} The files hold the original model.", worse=True)
        word = "Better" if after.mean_ap > before.mean_ap else "No worse"
        return Verdict(f"{word}: {change}", False, after, self._fit(vectors))

    def among(self, pictures: Iterable[Path]) -> list[Path]:
        """Those of the labelled pictures that are also in `pictures`."""
        others = {path.resolve() for path in pictures} if self._sides else set()
        return [s.path for s in self._rows if s.path.resolve() in others]

    def _embed(self, model: ModelFile) -> np.ndarray:
        with closing(Embedder(model, "cpu")) as embedder:
            return extract(embedder, list(self._rows)).vectors

    def _score(self, vectors: np.ndarray) -> Score:
        assert self._sides
        asked, held = (vectors[[self._rows[sample] for sample in side]] for side in self._sides)
        scores = score_ranking(cosine(asked, held), *self._sides)
        return Score(rank1=scores.rank1, mean_ap=scores.mean_ap)

    def _fit(self, vectors: np.ndarray) -> Calibration | None:
        """None with too few people."""
        samples = thin(list(self._rows))
        vectors = vectors[[self._rows[sample] for sample in samples]]
        with suppress(DatasetError):
            site = Site.score(cosine(vectors, vectors), samples)
            return fit_calibration([site], drift=0)
        return None


def _pair(score: Score) -> str:
    return f"{score.rank1:.1f} / {score.mean_ap:.1f}"

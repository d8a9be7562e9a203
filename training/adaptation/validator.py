"""Scoring and calibrating model files on the labelled crops of `--val`."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from reid_sdk.calibrating import SitePeople, calibrate_site
from reid_sdk.datasets import read_dataset
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import ExtractedFeatures
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.matching.calibration import thin
from reid_sdk.matching.nearest import cosine
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, Score
from training.adaptation.closed_form import embed
from training.adaptation.result import Comparison


class Validator:
    """It scores `original` at once, so that labels that cannot be used cost no training."""

    def __init__(self, val: Path, original: ModelFile, labelled: Path | None) -> None:
        self._sides = read_dataset(val).test_split()
        pictures = dict.fromkeys(sample for side in self._sides for sample in side)
        self._rows = {sample: row for row, sample in enumerate(pictures)}
        if labelled and (shared := self.among(s.path for s in read_dataset(labelled).train)):
            raise DatasetError(f"{shared[0]}: --val must not hold pictures that are trained on")
        began, self._before = time.monotonic(), self._score(embed(original, list(pictures)))
        self.seconds = 2 * (time.monotonic() - began)  # to score another model, and to calibrate it

    def __call__(self, model: ModelFile, *, compare: bool) -> tuple[Comparison, Calibration | None]:
        vectors, before = embed(model, list(self._rows)), self._before if compare else None
        return Comparison("--val", before, self._score(vectors)), self._calibrate(model, vectors)

    def among(self, pictures: Iterable[Path]) -> list[Path]:
        """Those of the labelled pictures that are also in `pictures`."""
        others = {path.resolve() for path in pictures}
        return [s.path for s in self._rows if s.path.resolve() in others]

    def _score(self, vectors: np.ndarray) -> Score:
        asked, held = (vectors[[self._rows[sample] for sample in side]] for side in self._sides)
        scores = score_ranking(cosine(asked, held), *self._sides)
        return Score(rank1=scores.rank1, mean_ap=scores.mean_ap)

    def _calibrate(self, model: ModelFile, vectors: np.ndarray) -> Calibration | None:
        """None with too few people."""
        samples = thin(list(self._rows))
        vectors = vectors[[self._rows[sample] for sample in samples]]
        measured = model.manifest.calibration and model.manifest.calibration.quality
        with suppress(DatasetError), closing(Embedder(model, "cpu")) as embedder:
            site = SitePeople(samples, ExtractedFeatures(vectors, None), [s.path for s in samples])
            fitted = calibrate_site(model, site, embedder=None if measured else embedder)
            return fitted.model.manifest.calibration
        return None

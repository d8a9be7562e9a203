"""What adapting gave, and whether to keep it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_sdk.datasets import Sample
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Score
from training.engine.checkpoint import Checkpoint


@dataclass(frozen=True)
class Comparison:
    on: str
    before: Score | None  # None without a trained start
    after: Score

    @property
    def gain(self) -> float:
        return self.after.mean_ap - (self.before.mean_ap if self.before else 0)

    def __str__(self) -> str:
        pairs = [f"{s.rank1:.1f} / {s.mean_ap:.1f}" for s in (self.before, self.after) if s]
        if not self.before:
            return f"Rank-1 / mAP on {self.on} is {pairs[0]}."
        word = "Worse" if self.gain < 0 else "Better" if self.gain else "No worse"
        return f"{word}: rank-1 / mAP on {self.on} went from {' to '.join(pairs)}."


@dataclass(frozen=True)
class Adaptation:
    original: Checkpoint | ModelFile | None
    adapted: Checkpoint | ModelFile
    samples: Sequence[Sample]
    groups: np.ndarray  # each sample's identity or cluster, or -1; empty under a teacher alone
    comparisons: Sequence[Comparison] = ()

    @property
    def worse(self) -> bool:
        return any(comparison.gain < 0 for comparison in self.comparisons)

    @property
    def kept(self) -> Checkpoint | ModelFile:
        return self.original if self.original and self.worse else self.adapted

    def clusters(self) -> list[list[Sample]]:
        clusters: list[list[Sample]] = [[] for _ in range(self.groups.max(initial=-1) + 1)]
        for (path, _, camera), group in zip(self.samples, self.groups, strict=False):
            if group >= 0:
                clusters[group].append(Sample(path, None, camera and camera.partition("/")[2]))
        return clusters

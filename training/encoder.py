"""Running a network over a run's pictures without training it, shared out over the team."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from training.data.pictures import Pictures
from training.features import Features, Similarity
from training.team import Team

BATCH = 64
PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Encoder:
    network: nn.Module
    pictures: Pictures
    dtype: torch.dtype
    team: Team

    def autocast(self) -> torch.autocast:
        kind = self.team.device.type
        return torch.autocast(kind, self.dtype, enabled=self.dtype != torch.float32)

    def load(self, rows: np.ndarray) -> Tensor:
        return self.pictures.tensor(rows, self.team.device)

    @torch.no_grad()
    def embed(self, rows: np.ndarray, run: Callable[[Tensor], Any] | None = None) -> Features:
        """These pictures, unaugmented, by the network or by `run`. Maps are kept in FP16."""
        self.network.eval()
        share = rows[self.team.mine]
        work = share if len(share) else rows[:1]  # an empty share still needs the features' shapes
        vectors, maps = [], []
        with self.autocast():
            for batch in np.split(work, range(BATCH, len(work), BATCH)):
                features = Features.of((run or self.network)(self.load(batch)))
                vectors.append(features.vectors)
                maps += [] if features.maps is None else [features.maps.half()]
        features = Features(torch.cat(vectors), torch.cat(maps) if maps else None)
        return features[: len(share)].apply(lambda tensor: self.team.gather(tensor, len(rows)))

    @torch.no_grad()
    def compare(
        self, features: Features, similarity: Similarity, keep: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Score everyone against everyone, a few rows at a time, and `keep` a part of each row."""
        share, step = features[self.team.mine], max(1, PAIRS_AT_ONCE // len(features))
        starts = range(0, max(1, len(share)), step)
        kept = [keep(similarity(share[at : at + step], features)) for at in starts]
        return self.team.gather(torch.cat(kept), len(features))

    def measure_statistics(self, batches: Iterable[np.ndarray]) -> None:
        """Set the network's BatchNorm statistics to those of these pictures."""
        with self.autocast():
            torch.optim.swa_utils.update_bn(map(self.load, batches), self.network)
        self.team.agree(self.network)

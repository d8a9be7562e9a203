"""Running a network over a run's pictures without training it, sharded over its processes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from training.compute.distributed import Distributed
from training.data.cache import ImageCache

BATCH, GPU_BATCH = 64, 256
PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Embeddings:
    vectors: Tensor  # (N, D), of unit length
    maps: Tensor | None = None  # (N, C, H, W), from a network with a matcher

    @classmethod
    def of(cls, outputs: Tensor | tuple[Tensor, Tensor]) -> Embeddings:
        return cls(outputs) if isinstance(outputs, Tensor) else cls(*outputs)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice) -> Embeddings:
        return self.apply(lambda tensor: tensor[rows])

    def apply(self, change: Callable[[Tensor], Tensor]) -> Embeddings:
        return Embeddings(change(self.vectors), None if self.maps is None else change(self.maps))


type Similarity = Callable[[Embeddings, Embeddings], Tensor]  # (Q, G); higher is closer


@dataclass(frozen=True)
class Encoder:
    network: nn.Module
    images: ImageCache
    dtype: torch.dtype
    dist: Distributed

    def autocast(self) -> torch.autocast:
        kind = self.dist.device.type
        return torch.autocast(kind, self.dtype, enabled=self.dtype != torch.float32)

    def load(self, rows: np.ndarray) -> Tensor:
        return self.images.tensor(rows, self.dist.device)

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        size = GPU_BATCH if self.dist.device.type == "cuda" else BATCH
        return np.split(rows, range(size, len(rows), size))

    @torch.no_grad()
    def embed(self, rows: np.ndarray, run: Callable[[Tensor], Any] | None = None) -> Embeddings:
        """These pictures, unaugmented, by the network or by `run`. Maps are kept in FP16."""
        self.network.eval()
        shard = rows[self.dist.shard]
        work = shard if len(shard) else rows[:1]  # an empty shard still needs the features' shapes
        vectors, maps = [], []
        with self.autocast():
            for images in self.images.tensors(self.split(work), self.dist.device):
                features = Embeddings.of((run or self.network)(images))
                vectors.append(features.vectors)
                maps += [] if features.maps is None else [features.maps.half()]
        features = Embeddings(torch.cat(vectors), torch.cat(maps) if maps else None)
        return features[: len(shard)].apply(lambda tensor: self.dist.all_gather(tensor, len(rows)))

    @torch.no_grad()
    def compare(
        self, features: Embeddings, similarity: Similarity, keep: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Score everyone against everyone, a few rows at a time, and `keep` a part of each row."""
        shard, step = features[self.dist.shard], max(1, PAIRS_AT_ONCE // len(features))
        starts = range(0, max(1, len(shard)), step)
        kept = [keep(similarity(shard[at : at + step], features)) for at in starts]
        return self.dist.all_gather(torch.cat(kept), len(features))

    def update_batch_norms(self, batches: Iterable[np.ndarray]) -> None:
        """Set the network's BatchNorm statistics to those of these pictures."""
        with self.autocast():
            torch.optim.swa_utils.update_bn(map(self.load, batches), self.network)
        self.dist.broadcast_buffers(self.network)

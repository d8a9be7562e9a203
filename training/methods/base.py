"""What the loop asks of a method, and what it gives one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from reid_sdk.datasets import Sample
from reid_sdk.model.manifest import Provenance
from training.compute.encoder import Embeddings, Encoder
from training.data.sets import Identities
from training.data.transfer import send


@dataclass(frozen=True)
class RunContext:
    """Pictures are numbered from 0: first those of `people`, and then those of `target`."""

    people: Identities
    target: Sequence[Sample]  # unlabelled
    set_weights: np.ndarray  # (sets,) how much more often than its size alone a set is drawn
    dimension: int
    warm_start: bool  # whether the network has been trained for re-identification before
    encoder: Encoder
    keep_statistics: bool = False  # of the start's BatchNorms

    def tensor(self, values: np.ndarray) -> Tensor:
        return send(values, self.encoder.dist.device)


class Method(nn.Module, ABC):
    """Its parameters are trained, and its state is saved, with the network's."""

    def __init__(self, context: RunContext) -> None:
        super().__init__()
        self.context = context
        self.notes: dict[str, float] = {}  # what to log of the work before an epoch
        self.sources: list[Provenance] = []  # of other weights, whose terms the result inherits

    @abstractmethod
    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Do what comes before an epoch, and return each batch's picture numbers."""

    @abstractmethod
    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        """Return "loss", and anything else to log, for the pictures numbered `rows`."""

    def encode(self, images: Tensor, rows: np.ndarray) -> Embeddings:
        return Embeddings.of(self.context.encoder.network(images))

    def similarity(self, queries: Embeddings, gallery: Embeddings) -> Tensor:
        return queries.vectors @ gallery.vectors.T

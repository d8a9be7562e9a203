"""What the loop asks of a method, and what it gives one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from reid_sdk.datasets import Sample
from training.data.sets import People
from training.encoder import Encoder
from training.features import Features


@dataclass(frozen=True)
class Lessons:
    vectors: Tensor  # a teacher's embeddings, by picture number
    copies: np.ndarray  # the numbers of recoloured pictures, which have a lesson and no label


@dataclass(frozen=True)
class Context:
    """Pictures are numbered from 0: first those of `people`, and then those of `target`."""

    people: People
    target: Sequence[Sample]  # unlabelled
    set_weights: np.ndarray  # (sets,) how much more often than its size alone a set is drawn
    dimension: int
    warm: bool  # whether the network has been trained for re-identification before
    encoder: Encoder
    keep_statistics: bool = False  # of the start's BatchNorms
    lessons: Lessons | None = None

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.encoder.team.device)


class Method(nn.Module, ABC):
    """Its parameters are trained, and its state is saved, with the network's."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.notes: dict[str, float] = {}  # what to log of the work before an epoch

    @abstractmethod
    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Do what comes before an epoch, and return each batch's picture numbers."""

    @abstractmethod
    def forward(self, features: Features, rows: np.ndarray) -> dict[str, Tensor]:
        """Return "loss", and anything else to log, for the pictures numbered `rows`."""

    def encode(self, images: Tensor, rows: np.ndarray) -> Features:
        return Features.of(self.context.encoder.network(images))

    def similarity(self, queries: Features, gallery: Features) -> Tensor:
        return queries.vectors @ gallery.vectors.T

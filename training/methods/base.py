"""What the loop asks of a method, and what it gives one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from training.data.sets import People


@dataclass(frozen=True)
class Context:
    people: People
    set_weights: np.ndarray  # (sets,) how much more often than its size alone a set is drawn
    dimension: int
    warm: bool  # whether the network has been trained for re-identification before
    embed: Callable[[np.ndarray], Tensor]  # these pictures, unaugmented, by the current network


class Method(nn.Module, ABC):
    """Its parameters are trained, and its state is saved, with the network's."""

    @abstractmethod
    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Do what comes before an epoch, and return each batch's picture numbers."""

    @abstractmethod
    def forward(self, embeddings: Tensor, rows: np.ndarray) -> dict[str, Tensor]:
        """Return "loss", and anything else to log, for the pictures numbered `rows`."""

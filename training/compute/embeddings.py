"""What a network says of a batch of pictures, and how two such batches are compared."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from torch import Tensor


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


Similarity: TypeAlias = Callable[[Embeddings, Embeddings], Tensor]  # (Q, G); higher is closer

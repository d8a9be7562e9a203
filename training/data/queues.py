"""Drawing pictures of a person so that all of them get their turn."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np


class ImageQueues:
    """A shuffled queue for each person, refilled when empty. Too few pictures simply repeat."""

    def __init__(self, rows: Sequence[np.ndarray], rng: np.random.Generator) -> None:
        self._rows, self._rng = rows, rng
        self._queues: list[list[int]] = [[] for _ in rows]

    def batch(self, people: Iterable[int], each: int) -> np.ndarray:
        """The numbers of `each` pictures of every one of `people`, person by person."""
        return np.array([self._next(person) for person in people for _ in range(each)])

    def _next(self, person: int) -> int:
        queue = self._queues[person]
        if not queue:
            queue += self._rng.permutation(self._rows[person]).tolist()
        return queue.pop()

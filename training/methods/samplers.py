"""Batches of P people with K pictures each: drawn at random, or along a nearest-neighbour graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from training.compute.encoder import Encoder, Similarity
from training.settings import Settings


class Sampling(Settings):
    """The settings of a method that takes its batches from here."""

    sampler: Literal["graph", "pk"] = "graph"
    people: int = Field(32, ge=2)  # in a batch
    pictures: int = Field(2, ge=2)  # of each
    steps: PositiveInt | None = None  # the most in an epoch; by default, one for each person

    def sample(
        self,
        rows: Sequence[np.ndarray],
        encoder: Encoder,
        similarity: Similarity,
        rng: np.random.Generator,
    ) -> list[np.ndarray]:
        """An epoch's batches. `rows` holds the numbers of each person's pictures."""
        steps = self.steps_for(len(rows))
        if self.sampler == "pk":
            return pk_batches(rows, self.people, self.pictures, steps, rng)
        graph = neighbour_graph(rows, self.people - 1, encoder, similarity, rng)
        queues = ImageQueues(rows, rng)
        anchors = rng.permutation(len(rows))[:steps]
        return [queues.batch([anchor, *graph[anchor]], self.pictures) for anchor in anchors]

    def steps_for(self, people: int) -> int:
        return min(self.steps or people, people)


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


def pk_batches(
    rows: Sequence[np.ndarray], people: int, pictures: int, steps: int, rng: np.random.Generator
) -> list[np.ndarray]:
    queues, size = ImageQueues(rows, rng), min(people, len(rows))
    return [
        queues.batch(rng.choice(len(rows), size, replace=False), pictures) for _ in range(steps)
    ]


def neighbour_graph(
    rows: Sequence[np.ndarray],
    count: int,
    encoder: Encoder,
    similarity: Similarity,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Each person's `count` nearest others, judged by one random picture of everyone."""
    features = encoder.embed(np.array([rng.choice(own) for own in rows]))
    kept = min(count + 1, len(rows))  # one more, for the person themselves
    nearest = encoder.compare(features, similarity, lambda scores: scores.topk(kept).indices)
    return [row[row != person][:count] for person, row in enumerate(nearest.cpu().numpy())]

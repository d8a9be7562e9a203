"""Pairs of pictures from two different cameras."""

from __future__ import annotations

import numpy as np

from training.data.sets import Identities


class CrossCameraPairs:
    """A picture whose camera is unknown counts as the only one from its camera."""

    def __init__(self, people: Identities) -> None:
        self._people = people
        names = [sample.camera or f"\n{at}" for at, sample in enumerate(people.samples)]
        self._views = np.unique(names, return_inverse=True)[1]
        # Pictures that have a positive. `read_sets` leaves at least two people with such.
        self.anchors = np.concatenate([own for own in people.rows if np.ptp(self._views[own])])

    def positives(self, anchors: np.ndarray, each: int, rng: np.random.Generator) -> np.ndarray:
        """(anchors, each). They repeat only if there are too few."""
        found = []
        for anchor in anchors:
            own = self._people.rows[self._people.labels[anchor]]
            found.append(np.resize(rng.permutation(own[self._apart(anchor, own)]), each))
        return np.array(found)

    def negatives(self, anchors: np.ndarray, each: int, rng: np.random.Generator) -> np.ndarray:
        """(anchors, each)."""
        labels, column = self._people.labels, anchors[:, None]
        found = np.repeat(column, each, axis=1)
        while (wrong := (labels[found] == labels[column]) | ~self._apart(column, found)).any():
            found[wrong] = rng.integers(len(labels), size=wrong.sum())
        return found

    def among(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two (N, N) masks: the positive pairs of `rows`, and the negative ones."""
        labels, apart = self._people.labels[rows], self._apart(rows[:, None], rows)
        same = labels[:, None] == labels
        return same & apart, ~same & apart

    def _apart(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._views[a] != self._views[b]

"""The people who can be linked to, each as one vector with the cameras' biases taken out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from reid_sdk.cameras.tracks import Identity, Track
from reid_sdk.matching.cameras import PRIOR_PEOPLE

POOLED = 16  # a person's latest tracks that make up their vector
REFIT = 0.25  # the share of a camera's people that must be new before its bias is fitted again


class Roster:
    def __init__(self, dimension: int) -> None:
        self.identities: list[Identity] = []
        self._rows = np.empty((64, dimension), np.float32)
        self._biases: dict[str, np.ndarray] = {}
        self._fitted: Counter[str] = Counter()  # people in each camera's bias
        self._arrived: Counter[str] = Counter()  # tracks since

    def scores(self, vector: np.ndarray) -> np.ndarray:
        """In the order of `identities`."""
        return self._rows[: len(self.identities)] @ vector

    def scores_of(self, rows: list[int], vector: np.ndarray) -> np.ndarray:
        return self._rows[rows] @ vector

    def vector(self, identity: Identity) -> np.ndarray:
        return self._rows[identity.row]

    def unbiased(self, vector: np.ndarray, camera: str) -> np.ndarray:
        return _unit(vector - self._biases.get(camera, 0))

    def pool(self, tracks: Sequence[Track]) -> np.ndarray:
        """Shorter than a unit when the tracks disagree.

        At unit length, two lookalikes who were merged would score well with both, and stay so.
        """
        seen = [track for track in tracks[-POOLED:] if track.looks]
        weights = [track.weight / (track.weight + 1) for track in seen]
        mean = np.zeros(self._rows.shape[1], np.float32)
        for track, weight in zip(seen, weights, strict=True):
            mean += weight / sum(weights) * self.unbiased(track.vector, track.camera)
        return mean / (float(mean @ mean) ** 0.25 or 1)

    def trust(self, camera: str) -> float:
        """How far a camera's bias is known, from 0 to 1."""
        return self._fitted[camera] / (self._fitted[camera] + PRIOR_PEOPLE)

    def refresh(self, identity: Identity) -> None:
        """Call after any change to an identity's tracks. One with none leaves the roster."""
        if not identity.tracks:
            self._remove(identity)
            return
        if identity.row < 0:
            identity.row = len(self.identities)
            self.identities.append(identity)
            if identity.row == len(self._rows):
                self._rows = np.vstack([self._rows, np.empty_like(self._rows)])
        self._rows[identity.row] = self.pool(identity.tracks)

    def count_track(self, camera: str) -> None:
        self._arrived[camera] += 1
        if self._arrived[camera] > REFIT * self._fitted[camera]:
            self.refit(camera)

    def refit(self, camera: str) -> None:
        """A camera's bias is the mean of its people, each counted once."""
        seen = {
            identity: track
            for identity in self.identities
            for track in identity.tracks
            if track.camera == camera and track.looks
        }
        self._fitted[camera], self._arrived[camera] = len(seen), 0
        self._biases.pop(camera, None)
        if seen:
            mean = np.mean([track.vector for track in seen.values()], axis=0)
            self._biases[camera] = self.trust(camera) * mean
        for identity in seen:
            self.refresh(identity)

    def _remove(self, identity: Identity) -> None:
        if identity.row < 0:
            return
        last = self.identities.pop()
        if last is not identity:
            self.identities[identity.row], self._rows[identity.row] = last, self._rows[last.row]
            last.row = identity.row
        self._rows[len(self.identities)] = 0
        identity.row = -1


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (math.sqrt(vector @ vector) or 1)

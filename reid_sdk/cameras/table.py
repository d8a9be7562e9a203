"""The tracklets that can be linked, as columns, so that evidence is weighed for many at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from reid_sdk.cameras.tracklets import Tracklet

NOBODY = -1
COLUMNS = np.dtype(
    [
        ("label", int),  # of its identity, or NOBODY
        ("camera", int),
        ("clock", int),
        ("key", int),
        ("start", float),
        ("end", float),
        ("shift", float),
        ("lag", float),
        ("seconds", float),
        ("score", float),
        ("travel", float),
        ("ends", float, (2, 5)),  # centre, height and velocity
        ("frame_size", float, 2),
        ("continues", float),  # the chance that it carries on from another, by motion
        ("crowding", float),  # how like it the people are whom it is not
        ("open", bool),
        ("frozen", bool),
        ("trusted", bool),
        ("loaded", bool),
    ],
    align=True,
)


class TrackletTable:
    def __init__(self, dimension: int) -> None:
        self.tracklets: list[Tracklet] = []
        self.cameras: dict[str, int] = {}
        self._columns = np.zeros(64, COLUMNS)
        self._vectors = np.zeros((2, 64, dimension + 1), np.float32)

    def __len__(self) -> int:
        return len(self.tracklets)

    @property
    def columns(self) -> np.ndarray:
        return self._columns[: len(self)]

    @property
    def raw(self) -> np.ndarray:
        return self._vectors[0, : len(self), :-1]

    @property
    def normalised(self) -> np.ndarray:
        return self._vectors[1, : len(self)]

    def put(self, tracklet: Tracklet) -> None:
        """Add a tracklet, or bring its row up to date, all but the normalised vector."""
        if tracklet.row < 0:
            tracklet.row = len(self)
            self.tracklets.append(tracklet)
            if len(self) > len(self._columns):
                self._columns = np.concatenate([self._columns, np.zeros_like(self._columns)])
                self._vectors = np.hstack([self._vectors, np.zeros_like(self._vectors)])
        ends, travel = (np.ones((2, 5)), 0.0) if tracklet.loaded else tracklet.kinematics()
        self._vectors[0, tracklet.row, :-1] = tracklet.vector
        before = self._columns[tracklet.row]
        self._columns[tracklet.row] = (
            tracklet.identity.label if tracklet.identity else NOBODY,
            self.cameras.setdefault(tracklet.camera, len(self.cameras)),
            *(tracklet.clock, tracklet.key, tracklet.start, tracklet.end),
            *(tracklet.shift, tracklet.lag),
            *(tracklet.seconds, tracklet.scores / max(1, len(tracklet.path)), travel),
            *(ends, tracklet.frame_size, before["continues"], before["crowding"]),
            *(tracklet.open, tracklet.frozen, tracklet.trusted, tracklet.loaded),
        )

    def remove(self, tracklet: Tracklet) -> None:
        """The last row takes its place, and nothing of it stays."""
        last, row = self.tracklets.pop(), tracklet.row
        self.tracklets[row : row + 1] = [last] * (last is not tracklet)
        self._columns[row] = self._columns[last.row]
        self._vectors[:, row] = self._vectors[:, last.row]
        self._columns[last.row], self._vectors[:, last.row] = np.zeros((), COLUMNS), 0
        last.row, tracklet.row = row, -1


def rows_of(tracklets: Sequence[Tracklet]) -> np.ndarray:
    return np.array([tracklet.row for tracklet in tracklets], int)

"""A tracklet: a short run of boxes in one camera, which are surely of one person."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

RECENT = 0.5  # seconds over which velocity and recent appearance are averaged
STILL = 0.02  # seconds squared: a shorter run of boxes says little of velocity


class Crop(NamedTuple):
    vector: np.ndarray
    picture: np.ndarray | None = None  # at the model's size
    feature_map: np.ndarray | None = None


class Observation(NamedTuple):
    """One embedded crop."""

    crop: Crop
    weight: float
    time: float
    box: np.ndarray

    def beats(self, other: Observation | None, total: np.ndarray) -> bool:
        """Whether it is clearly the better picture of the crops that sum to `total`."""
        return other is None or self._merit(total) > 1.05 * other._merit(total)

    def _merit(self, total: np.ndarray) -> float:
        """A box around two people can be large and sure, but it is not typical of the rest."""
        return self.weight * float(self.crop.vector @ total) * math.sqrt(self.box[3] - self.box[1])


class Residual(NamedTuple):
    """How a crop differs from its tracklet's mean: one sample of how a person's looks vary."""

    tracklet: int  # its number
    vector: np.ndarray


@dataclass(eq=False, slots=True)
class Identity:
    """The tracklets that are taken to be one person, of those recent enough to link to."""

    label: int
    tracklets: list[Tracklet] = field(default_factory=list)
    person: int | None = None  # the gallery's ID
    name: str | None = None
    strangers: set[Identity] = field(default_factory=set)  # by tracklets that are no longer held


@dataclass(eq=False, slots=True)
class Tracklet:
    number: int
    camera: str
    clock: int  # times can be compared only between tracklets with the same
    start: float
    end: float
    shift: float = 0.0  # what makes up for the times that its camera's clock has stepped back
    lag: float = 0.0  # what brings its times to the present clock, to tell its age
    frame_size: tuple[int, int] = (0, 0)  # width and height; none for one from the gallery
    key: int = -1  # the caller's track ID
    trusted: bool = True  # false for a detector's raw boxes, which may be of nobody
    open: bool = False
    identity: Identity | None = None
    frozen: bool = False  # it keeps its identity
    strangers: set[Identity] = field(default_factory=set)  # by tracklets that are no longer held
    person: int | None = None  # as last reported
    row: int = -1  # in the table

    path: list[tuple[float, ...]] = field(default_factory=list)  # time, x1, y1, x2, y2
    velocity: tuple[float, float] = (0.0, 0.0)  # of its centre, in pixels a second
    visible: float = 1.0  # the share of the person in the last box
    seconds: float = 0.0  # good ones
    scores: float = 0.0  # their sum

    pooled: list[tuple[float, ...]] = field(default_factory=list)  # each crop's time, box, weight
    total: np.ndarray = field(default_factory=lambda: np.zeros((), np.float32))
    recent: np.ndarray = field(default_factory=lambda: np.zeros((), np.float32))
    weight: float = 0.0
    best: Observation | None = None
    judged: int = 0  # how many crops it had when it was last compared with the enrolled

    @property
    def loaded(self) -> bool:
        """From the gallery, where another run left it."""
        return not self.frame_size[0]

    @property
    def crops(self) -> int:
        return len(self.pooled)

    @property
    def vector(self) -> np.ndarray:
        return self.total / np.float32(math.sqrt(self.total @ self.total) or 1)

    @property
    def embedded(self) -> float:
        return self.pooled[-1][0]

    def predicted(self, time: float) -> tuple[float, ...]:
        then, x1, y1, x2, y2 = self.path[-1]
        dx, dy = self.velocity[0] * (time - then), self.velocity[1] * (time - then)
        return x1 + dx, y1 + dy, x2 + dx, y2 + dy

    def extend(self, time: float, box: list[float]) -> None:
        if self.path and (step := time - self.end) > 0:
            _, x1, y1, x2, y2 = self.path[-1]
            share, (vx, vy) = min(1.0, step / min(RECENT, time - self.start)), self.velocity
            self.velocity = (
                vx + share * ((box[0] + box[2] - x1 - x2) / 2 / step - vx),
                vy + share * ((box[1] + box[3] - y1 - y2) / 2 / step - vy),
            )
        self.path.append((time, *box))
        self.end = time

    def absorb(self, seen: Observation) -> None:
        kept = math.exp((self.embedded - seen.time) / RECENT) if self.pooled else 0.0
        vector = seen.crop.vector
        self.recent = np.float32(kept) * self.recent + np.float32(seen.weight + 0.02) * vector
        self.total = self.total + np.float32(seen.weight) * vector
        self.weight += seen.weight
        self.pooled.append((seen.time, *seen.box.tolist(), seen.weight))
        if seen.beats(self.best, self.total):
            self.best = seen

    def kinematics(self) -> tuple[np.ndarray, float]:
        """Its centre, height and velocity at each end, (2, 5), and how many heights it spans."""
        path = np.array(self.path)
        times, states = path[:, 0] - self.start, path[:, 1:] @ _CENTRE_AND_HEIGHT
        ends = times[[0, -1], None]
        weights = np.exp(-abs(times - ends) / RECENT)
        shares = weights / weights.sum(axis=1, keepdims=True)
        middle, mean = (shares @ times)[:, None], shares @ states
        lever = weights * (times - middle)
        velocity = lever @ states[:, :2] / ((lever * times).sum(axis=1, keepdims=True) + STILL)
        mean[:, :2] += velocity * (ends - middle)
        travel = math.hypot(*np.ptp(states[:, :2], axis=0)) / states[:, 2].mean()
        return np.hstack([mean, velocity]), travel


_CENTRE_AND_HEIGHT = np.array([[0.5, 0, 0], [0, 0.5, -1], [0.5, 0, 0], [0, 0.5, 1]])

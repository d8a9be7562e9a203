"""A track: one person's unbroken stay in one camera, and what they looked like."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

CLEAR = 0.6  # the share of a person that a crop must show to be trusted
QUICK, SLOW = 0.1, 0.5  # seconds between looks, at a track's start and once it is well known
MEMORY = 40.0  # looks' weight past which old ones fade, as light changes over hours
REVIEWED = 64  # looks
PACE_SECONDS = 1.0  # over which velocity is averaged


@dataclass(frozen=True, slots=True)
class Look:
    """One embedded crop."""

    vector: np.ndarray
    weight: float
    clear: bool
    time: float
    box: np.ndarray
    thumbnail: bytes | None = None
    feature_map: np.ndarray | None = None


@dataclass(eq=False, slots=True)
class Identity:
    """The tracks that are taken to be one person, of those recent enough to link to."""

    born: float
    tracks: list[Track] = field(default_factory=list)
    settled: bool = False  # until then it is one new track, which may yet be someone known
    person: int | None = None  # the gallery's ID
    name: str | None = None
    pinned: bool = False  # renamed by hand, so its first track stays, and with it the person
    forgotten: float | None = None  # up to when it had tracks that are no longer listed
    row: int = -1  # in `Roster`


@dataclass(eq=False, slots=True)
class Track:
    number: int
    identity: Identity
    camera: str
    clock: int  # times can be compared only between tracks with the same
    start: float
    end: float
    first_box: np.ndarray
    box: np.ndarray
    frame_area: float = math.inf
    open: bool = True
    trusted: bool = True  # false while it may be a detector's passing mistake
    loaded: bool = False  # from the gallery, where another run left it
    named: bool = False  # it matched an enrolment itself
    velocity: tuple[float, float] = (0.0, 0.0)  # of the feet, in pixels a second
    total: np.ndarray = field(default_factory=lambda: np.zeros((), np.float32))
    weight: float = 0.0
    looks: int = 0
    clear_looks: int = 0
    best: Look | None = None
    person: int | None = None  # as last reported
    looked: float = -math.inf
    agreed: float = -math.inf  # when a clear look last bore the track out
    hidden: bool = False  # since then, so that motion may have passed it to someone else
    doubts: list[Look] = field(default_factory=list)  # looks that seem to be of someone else

    @property
    def vector(self) -> np.ndarray:
        return self.total / np.float32(math.sqrt(self.total @ self.total) or 1)

    @property
    def is_due(self) -> bool:
        """Whether its looks have just doubled, or it has gone long without a review."""
        count = self.clear_looks or self.looks
        return count & (count - 1) == 0 or count % REVIEWED == 0

    def move(self, box: np.ndarray, time: float) -> None:
        if (step := time - self.end) > 0:
            share = min(1.0, step / min(PACE_SECONDS, time - self.start))
            (x, y), (old_x, old_y), (vx, vy) = feet(box), feet(self.box), self.velocity
            self.velocity = (
                vx + share * ((x - old_x) / step - vx),
                vy + share * ((y - old_y) / step - vy),
            )
        self.box, self.end, self.trusted = box, time, True

    def wants_look(self, clear: bool) -> bool:
        waited = self.end - self.looked + 1e-3
        if not clear:
            return not self.clear_looks and waited >= min(SLOW, QUICK * self.looks)
        if self.doubts or self.hidden:
            return waited >= QUICK * (1 if self.doubts else 3)
        return waited >= min(SLOW, QUICK * 1.5 ** min(10, max(0, self.clear_looks - 4)))

    def absorb(self, look: Look) -> None:
        kept = min(1.0, MEMORY / (self.weight or 1))
        self.total = np.float32(kept) * self.total + np.float32(look.weight) * look.vector
        self.weight = kept * self.weight + look.weight
        self.looks += 1
        if look.clear:
            self.clear_looks += 1
            self.agreed, self.hidden = look.time, False
        if self.best is None or self._merit(look) > 1.05 * self._merit(self.best):
            self.best = look

    def _merit(self, look: Look) -> float:
        """A box around two people can be large and sure, but it is not typical of its track."""
        return look.weight * float(look.vector @ self.total)


def feet(box: np.ndarray) -> tuple[float, float]:
    x1, _, x2, y2 = box.tolist()
    return (x1 + x2) / 2, y2

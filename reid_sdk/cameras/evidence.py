"""The log odds that tracks are of one person.

Scores are in strangers' standard deviations, by the model's calibration, so the weights below carry
over between models. They began as a logistic fit on two unrelated models and five sets of people,
and were then adjusted on replays of those sets.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from reid_sdk.cameras.motion import HOLD
from reid_sdk.cameras.roster import Roster
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracks import Identity, Look, Track, feet
from reid_sdk.model.manifest import Calibration

# A link's odds rise with its score, and fall with that of each side's best other match.
SCORE, OWN_RIVAL, THEIR_RIVAL, PRIOR = 3.2, 0.9, 0.6, -5.7
FLOOR = 1.5  # the least that a rival is taken to score, as when there is none
SAME_CAMERA = 1.0  # what strangers gain from sharing a camera whose bias is not yet known
# They also fall when many look alike, as all in dark coats do: when these ranks score above usual.
CROWDING, CROWD = 1.2, range(4, 20)
FEW, MANY = 10, 0.2  # past FEW people, the odds fall by MANY each time that they grow e-fold
USUAL = 100  # the latest comparisons that show what is usual
SHORTLIST = 5
HOPELESS = -4.0  # odds that are not worth working out exactly

GAP = 8.0  # seconds unseen within which motion says something
DRIFT, DRIFT_RATE = 0.2, 0.25  # how far from their course a person strays: heights, and per second
ON_COURSE, OFF_COURSE = 7.0, -1.0  # the most and the least that motion adds to the odds
ROOMY = 8.0  # a frame's area in squared heights of a person, below which position says less

SWAPPED, KNOWN = 0.5, 2.0  # the lead over a look's own track, and the score, of a neighbour's claim
STRANGER = 1.5  # a look that scores under this with its own track is unlike it

Doubt = Literal["swapped", "changed"]


class Candidate(NamedTuple):
    odds: float
    identity: Identity


class Evidence:
    def __init__(
        self, roster: Roster, calibration: Calibration, site: Site | None, window: float
    ) -> None:
        self._roster, self._site, self._window = roster, site, window
        self._centre, self._spread = calibration.centre, calibration.spread
        self._crowds: deque[float] = deque(maxlen=USUAL)

    def candidates(self, track: Track) -> list[Candidate]:
        """Who a track could be, best first. Its identity stands for its other tracks."""
        roster, own = self._roster, track.identity
        rest = [other for other in own.tracks if other is not track]
        vector, rest_vector = roster.pool([track]), roster.pool(rest)
        scores = roster.scores(vector)
        scores[own.row] = vector @ rest_vector if rest else -np.inf
        count = min(SHORTLIST, len(scores))
        rows = np.argpartition(-scores, count - 1)[:count]
        rows = rows[np.argsort(-scores[rows])].tolist()
        if crowded := len(scores) >= 2 * CROWD.stop:
            self._crowds.append(self._crowd(scores))
        prior, found = PRIOR - MANY * math.log(max(1, len(scores) / FEW)), []
        for row in rows:
            identity = roster.identities[row]
            theirs = rest if identity is own else identity.tracks
            if not theirs or not identity.settled:
                continue
            score, floor = self._standard(scores[row]), self._floor(track.camera, theirs)
            moved = max((course_odds(track, other) for other in theirs[-4:]), key=abs)
            base = SCORE * score + prior + moved
            if base - (OWN_RIVAL + THEIR_RIVAL) * floor < HOPELESS:
                continue
            recent = any(_gap(track, other) <= self._window for other in theirs)
            if not recent or not self.possible([track], theirs):
                continue
            others = roster.scores(rest_vector if identity is own else roster.vector(identity))
            others[[row, own.row]] = -np.inf
            rivals = [at for at in rows if at != row]
            mine = self._standard(scores[rivals[0]]) if rivals else floor
            odds = base - OWN_RIVAL * max(floor, mine)
            odds -= THEIR_RIVAL * max(floor, self._standard(others.max()))
            if crowded:
                usual = sum(self._crowds) / len(self._crowds)
                odds -= CROWDING * (self._crowds[-1] + self._crowd(others) - 2 * usual)
            found.append(Candidate(odds, identity))
        return sorted(found, key=lambda candidate: -candidate.odds)

    def doubt(self, track: Track, look: Look, neighbours: Sequence[Track]) -> Doubt | None:
        """Whether a look is more like someone else in the picture, or else unlike its track."""
        vector = self._roster.unbiased(look.vector, track.camera)
        own = self._standard(vector @ self._roster.unbiased(track.vector, track.camera))
        rows = [t.identity.row for t in neighbours if t is not track and t.identity.row >= 0]
        other = self._standard(self._roster.scores_of(rows, vector).max(initial=-np.inf))
        if other > max(own + SWAPPED, KNOWN):
            return "swapped"
        return "changed" if own < STRANGER else None

    def possible(self, some: Sequence[Track], others: Sequence[Track]) -> bool:
        """Whether one person could have made all of these tracks."""
        return not any(
            (least := self.least_gap(a, b)) is not None and _gap(a, b) < max(least, 1e-9)
            for a in some
            for b in others
        )

    def least_gap(self, a: Track, b: Track) -> float | None:
        """The seconds that one person needs between two tracks, or None if they may overlap."""
        if a.clock != b.clock:
            return None
        if a.camera == b.camera:  # an earlier run may have watched this very recording
            return None if a.loaded or b.loaded else 0.0
        least = self._site.least_seconds(a.camera, b.camera) if self._site else None
        # Cameras report in turn, so two open tracks a moment apart may both still be in view.
        return max(least, HOLD) if least is not None and a.open and b.open else least

    def _crowd(self, scores: np.ndarray) -> float:
        best = -np.sort(np.partition(-scores, CROWD.stop)[: CROWD.stop])
        return self._standard(best[CROWD.start :].mean())

    def _floor(self, camera: str, theirs: Sequence[Track]) -> float:
        shared = sum(track.camera == camera for track in theirs) / len(theirs)
        return FLOOR + SAME_CAMERA * shared * (1 - self._roster.trust(camera))

    def _standard(self, cosine: float) -> float:
        return (float(cosine) - self._centre) / self._spread


def course_odds(a: Track, b: Track) -> float:
    """What it adds that the later of two tracks starts where the earlier one was heading."""
    before, after = (a, b) if a.start < b.start else (b, a)
    gap = after.start - before.end
    if a.camera != b.camera or a.clock != b.clock or a.loaded or b.loaded or not 0 < gap < GAP:
        return 0.0
    heights = float(before.box[3] - before.box[1]), float(after.first_box[3] - after.first_box[1])
    (x, y), (vx, vy) = feet(before.box), before.velocity
    missed = math.dist((x + vx * gap, y + vy * gap), feet(after.first_box)) / max(heights)
    missed = math.hypot(missed, 2 * math.log(heights[0] / heights[1]))
    strayed = missed / (DRIFT + DRIFT_RATE * gap)
    cramped = min(0.0, math.log(after.frame_area / max(heights) ** 2 / ROOMY))
    return (1 - gap / GAP) * max(OFF_COURSE, ON_COURSE + cramped - strayed**2 / 2)


def _gap(a: Track, b: Track) -> float:
    return max(a.start - b.end, b.start - a.end)

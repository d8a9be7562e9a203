"""Deciding which tracks are one person, and changing its mind as they show more."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from reid_sdk.cameras.evidence import Evidence
from reid_sdk.cameras.roster import Roster
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracks import Identity, Look, Track
from reid_sdk.model.manifest import Manifest

# Log odds: to join a person, to stay with them, and under which a newcomer is plainly new.
LINK, LEAVE, NEW = 2.0, 1.5, -3.0
PROBATION_LOOKS, PROBATION_SECONDS = 3, 0.25  # how long a doubtful newcomer waits for an ID
KNOWN_LOOKS = 2  # clear ones, before a later look can contradict them
DOUBTS = 2  # looks in a row that must contradict a track
CHANGED_SECONDS = 1.5  # and for how long if they match nobody, as behind a passing sign
RECONSIDERED = 4  # tracks
LOADED_WEIGHT = 4.0


class Change(NamedTuple):
    kind: Literal["moved", "merged", "split", "ended"]
    track: Track
    old: Identity
    new: Identity
    parent: Track | None = None


class Linker:
    """Works in memory alone, and lists what it did in `changes`. Not safe between threads.

    With a model that has no calibration of its cosines, every track is a person of its own.
    """

    def __init__(self, manifest: Manifest, site: Site | None, window: float) -> None:
        self.roster, self.window = Roster(manifest.dimension), window
        self.changes: list[Change] = []
        self._numbers = count(1)
        calibration = None if manifest.matcher else manifest.calibration
        self._evidence = calibration and Evidence(self.roster, calibration, site, window)

    def begin(self, camera: str, clock: int, time: float, box: np.ndarray) -> Track:
        identity = Identity(time)
        track = Track(next(self._numbers), identity, camera, clock, time, time, box, box)
        identity.tracks.append(track)
        return track

    def load(
        self, identity: Identity, camera: str, clock: int, time: float, vector: np.ndarray
    ) -> Track:
        """Add a track that is known only by its stored vector."""
        track = self.begin(camera, clock, time, np.zeros(4))
        track.open, track.loaded = False, True
        track.total, track.weight, track.looks = vector, LOADED_WEIGHT, 1
        self._add([track], identity)
        self.roster.count_track(camera)
        return track

    def show(self, track: Track, look: Look, neighbours: Sequence[Track]) -> Track:
        """Add a look to a track. Return it, or the track that carries on if it changed hands."""
        track.looked = look.time
        judged = self._evidence if look.clear and track.clear_looks >= KNOWN_LOOKS else None
        if judged and (doubt := judged.doubt(track, look, neighbours)):
            track.doubts.append(look)
            lasted = look.time - track.doubts[0].time >= (doubt == "changed") * CHANGED_SECONDS
            return self._split(track) if lasted and len(track.doubts) >= DOUBTS else track
        track.doubts.clear()
        self._absorb(track, [look])
        return track

    def review(self, tracks: Sequence[Track]) -> None:
        """Decide on tracks that have been looked at, the surest first."""
        if len(tracks) > 1 and (evidence := self._evidence):
            odds = {t: max((c.odds for c in evidence.candidates(t)), default=NEW) for t in tracks}
            tracks = sorted(tracks, key=lambda track: -odds[track])
        for track in tracks:
            self._review(track)

    def end(self, track: Track) -> None:
        track.open = False
        track.doubts.clear()
        if track.identity.row < 0:  # never looked at, or erased
            return
        if not track.trusted and not track.identity.settled:
            self.drop([track])
            return
        self._review(track)
        self.changes.append(Change("ended", track, track.identity, track.identity))
        if self._evidence:
            self._reconsider(track.identity)

    def give(self, track: Track, identity: Identity) -> None:
        """Hand a track to the person it was recognised as, with its whole identity if possible."""
        if not self._evidence or identity is track.identity or _is_pinned(track):
            return
        if not identity.tracks or self._evidence.possible([track], identity.tracks):
            own = track.identity
            if own.settled and own.name is None and self._can_merge(own, identity):
                self.merge(own, identity)
            elif self._can_move(track, identity):
                self.move(track, identity)

    def move(self, track: Track, identity: Identity) -> None:
        old = track.identity
        old.tracks.remove(track)
        self.roster.refresh(old)
        self._add([track], identity)
        self.changes.append(Change("moved", track, old, identity))

    def past_window(self, time: float) -> list[Track]:
        tracks = (track for identity in self.roster.identities for track in identity.tracks)
        return [track for track in tracks if not track.open and abs(time - track.end) > self.window]

    def shift(self, seconds: float) -> None:
        """Move every time along, so that ages carry over to a new clock."""
        for identity in self.roster.identities:
            identity.born += seconds
            if identity.forgotten is not None:
                identity.forgotten += seconds
            for track in identity.tracks:
                track.start, track.end = track.start + seconds, track.end + seconds

    def drop(self, tracks: Sequence[Track]) -> None:
        for track in tracks:
            identity, track.open = track.identity, False
            identity.tracks.remove(track)
            identity.forgotten = max(track.end, identity.forgotten or track.end)
            track.identity = Identity(track.start)
            self.roster.refresh(identity)

    def _absorb(self, track: Track, looks: Sequence[Look]) -> None:
        first = not track.looks
        for look in looks:
            track.absorb(look)
        self.roster.refresh(track.identity)
        if first:
            self.roster.count_track(track.camera)

    def _split(self, track: Track) -> Track:
        looks, first = list(track.doubts), track.doubts[0]
        heir = self.begin(track.camera, track.clock, first.time, first.box)
        heir.move(track.box, track.end)
        heir.looked, heir.frame_area = track.looked, track.frame_area
        track.end, track.box, track.velocity = track.agreed, first.box, (0.0, 0.0)
        self.changes.append(Change("split", heir, track.identity, heir.identity, track))
        self.end(track)
        self._absorb(heir, looks)
        return heir

    def _review(self, track: Track) -> None:
        own = track.identity
        if track.named or own.row < 0 or _is_pinned(track):
            return
        found = self._evidence.candidates(track) if self._evidence else []
        odds, best = found[0] if found else (-np.inf, own)
        stays = any(c.identity is own and c.odds >= LEAVE for c in found)
        alone = len(own.tracks) == 1
        if odds >= LINK and best is not own and self._can_move(track, best):
            if not own.settled or not alone or own.name is not None:
                self.move(track, best)
            elif self._can_merge(own, best):
                self.merge(own, best)
        elif not own.settled:
            waited = track.clear_looks >= PROBATION_LOOKS or not track.open
            waited |= track.end - track.start > PROBATION_SECONDS
            if track.trusted and (waited or (odds < NEW and track.clear_looks)):
                self.move(track, Identity(track.start, settled=True))
        elif track is not own.tracks[0] and not stays:  # the first track keeps its ID
            self.move(track, Identity(track.start, settled=True))

    def _reconsider(self, identity: Identity) -> None:
        """A person seen from more sides may have a claim on the tracks of whoever is most alike."""
        scores = self.roster.scores(self.roster.vector(identity))
        scores[identity.row] = -np.inf
        if (near := self.roster.identities[int(scores.argmax())]) is not identity:
            for track in near.tracks[-RECONSIDERED:]:
                if not track.open and not track.loaded:
                    self._review(track)

    def _can_move(self, track: Track, to: Identity) -> bool:
        """One that outlasts the window may have shared a frame with a track no longer listed."""
        unchecked = to.forgotten is not None and to.forgotten >= track.start
        return not unchecked or track.end - track.start <= self.window

    def _can_merge(self, a: Identity, b: Identity) -> bool:
        """Tracks that are no longer listed cannot be checked, so they must predate the other."""
        assert self._evidence
        unchecked = any(
            x.forgotten is not None and x.forgotten >= y.born for x, y in ((a, b), (b, a))
        )
        named = a.name is not None and b.name is not None
        return not unchecked and not named and self._evidence.possible(a.tracks, b.tracks)

    def merge(self, old: Identity, new: Identity) -> None:
        tracks, old.tracks = old.tracks, []
        self.roster.refresh(old)
        new.born = min(new.born, old.born)
        if old.forgotten is not None:
            new.forgotten = max(old.forgotten, new.forgotten or old.forgotten)
        self._add(tracks, new)
        self.changes.append(Change("merged", tracks[-1], old, new))

    def _add(self, tracks: Sequence[Track], identity: Identity) -> None:
        for track in tracks:
            track.identity = identity
        identity.tracks = sorted([*identity.tracks, *tracks], key=lambda track: track.start)
        identity.born = min(identity.born, identity.tracks[0].start)
        # A lost track that came back now would put the person in two places.
        for at, track in enumerate(identity.tracks):
            if track.open and (evidence := self._evidence):
                later = identity.tracks[at + 1 :]
                track.open = all(evidence.least_gap(track, other) is None for other in later)
        self.roster.refresh(identity)


def _is_pinned(track: Track) -> bool:
    return track.identity.pinned and track is track.identity.tracks[0]

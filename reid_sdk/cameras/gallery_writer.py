"""Keeping the engine's people in a gallery, as one entry for each track, and announcing them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from reid_sdk.cameras.entries import pooled_entry
from reid_sdk.cameras.events import Event, Kind
from reid_sdk.cameras.identities import Changes, IdentityBank
from reid_sdk.cameras.tracklets import Identity, Tracklet
from reid_sdk.gallery import Entry, Filter, Gallery, NewEntry

FIRST_UNIX_TIME = 1e9  # 2001: a clock that reads less is taken for a stopwatch
WORTH_STORING = 0.5  # good seconds, unless it is all that its person has
SAME_STAY = 30.0  # seconds between the ends of two tracks
MAX_EVENTS = 10_000


class Stored(NamedTuple):
    entry: int
    crops: int


class GalleryWriter:
    """Erasure finds only what is stored as a person's, so each always has an entry that is held."""

    def __init__(
        self, gallery: Gallery, bank: IdentityBank, most_vectors: int, keep: float
    ) -> None:
        self.gallery, self.bank, self._most_vectors, self._keep = gallery, bank, most_vectors, keep
        self.events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self.stored: dict[Tracklet, Stored] = {}
        self.cameras: set[str] = set()  # whose tracks it has written
        self.version = -1  # the gallery's, if nobody else has written to it
        self.names: dict[int, str] = {}  # as events have given them, by person
        self.anchors: dict[int, int] = {}  # an entry of each, to show whom they are merged into
        self._unsaved: dict[Tracklet, None] = {}
        self._wrong: list[int] = []  # entries under a person whose they are not

    def announce(self, event: Event) -> None:
        self.events.append(event)
        if gone := {"erased": event.person, "merged": event.previous}.get(event.kind):
            self.names.pop(gone, None)
            self.anchors.pop(gone, None)
        if event.person and event.name:
            self.names[event.person] = event.name

    def apply(self, time: float) -> None:
        """Give IDs to new people, and record the engine's other changes."""
        changes = self.bank.changes
        for old, into in changes.merges:
            self._merge(old, into, time)
        tracklets = sorted(changes.tracklets, key=lambda one: one.number)
        owners = dict.fromkeys(one.identity for one in tracklets if one.identity)
        founders = self._found([one for one in owners if one.person is None])
        self.bank.changes = Changes()
        for parent, heir in changes.splits:
            where = {"camera": heir.camera, "track": heir.number, "parent": parent.number}
            self.announce(Event("split", heir.start, since=parent.embedded, **where))  # type: ignore[arg-type]
        for tracklet in changes.dropped:
            if (stored := self.stored.pop(tracklet, None)) and tracklet.person in self.names:
                self.anchors[tracklet.person] = stored.entry
            self._unsaved.pop(tracklet, None)
        for tracklet in tracklets:
            self._report(tracklet, time, is_new=tracklet in founders)
        bare = [
            one
            for one in (*owners, *changes.identities)
            if one.tracklets and not any(own in self.stored for own in one.tracklets)
        ]
        self._unsaved |= dict.fromkeys(map(_longest, bare))
        if bare or self._wrong:
            self.save()

    def save(self, following: Iterable[Tracklet] = ()) -> None:
        """Store what has changed, and those of `following` that are much better known by now."""
        self._unsaved |= {one: None for one in following if self._has_grown(one, 2)}
        tracklets = [one for one in self._unsaved if one.identity and one.identity.person]
        old = self._wrong + [self.stored[one].entry for one in tracklets if one in self.stored]
        if tracklets:
            entries = self.gallery.write([self._entry(tracklet) for tracklet in tracklets])
            self.version += 1
            self._note(tracklets, entries)
            old += self._past_cap(tracklets, set(old))
        if old:
            self.gallery.remove(old)
            self.version += 1
        self._unsaved, self._wrong = {}, []

    def note_merge(self, previous: int, into: Identity, time: float) -> None:
        self.announce(Event("merged", time, into.person, into.name, previous=previous))
        for tracklet in self.bank.table.tracklets:
            if tracklet.person == previous:
                tracklet.person = into.person

    def _report(self, tracklet: Tracklet, time: float, *, is_new: bool) -> None:
        identity, previous = tracklet.identity, tracklet.person
        person, name = (identity.person, identity.name) if identity else (None, None)
        if person != previous:
            kind: Kind = "corrected" if previous else "new" if is_new else "linked"
            where = tracklet.camera, tracklet.number
            self.announce(Event(kind, time, person, name, *where, previous))
            tracklet.person = person
            if not is_new and (stored := self.stored.pop(tracklet, None)):
                self._wrong.append(stored.entry)
        if not is_new and self._has_grown(tracklet, 1):
            self._unsaved[tracklet] = None

    def _merge(self, old: Identity, into: Identity, time: float) -> None:
        previous, old.person = old.person, None  # so that one who was just erased is tried once
        if into.person is None:
            into.person = previous
        elif previous is not None:
            self.gallery.merge(previous, into.person)
            self.version += 1
            self.note_merge(previous, into, time)

    def _found(self, identities: list[Identity]) -> set[Tracklet]:
        """Make a person of each, and return their first tracklets."""
        tracklets = [min(one.tracklets, key=lambda own: own.number) for one in identities]
        if tracklets:
            made = self.gallery.new_people([self._entry(tracklet) for tracklet in tracklets])
            self.version += 1
            for identity, (person, _) in zip(identities, made, strict=True):
                identity.person = person
            self._wrong += [self.stored[one].entry for one in tracklets if one in self.stored]
            self._note(tracklets, [entry for _, entry in made])
        return set(tracklets)

    def _has_grown(self, tracklet: Tracklet, factor: int) -> bool:
        if stored := self.stored.get(tracklet):
            return tracklet.crops > factor * stored.crops
        return tracklet.seconds >= WORTH_STORING and not tracklet.loaded

    def _entry(self, tracklet: Tracklet) -> NewEntry:
        entry = pooled_entry([tracklet])
        entry.kind, entry.camera, entry.keep = "tracked", tracklet.camera, self._keep
        entry.who = tracklet.identity.person if tracklet.identity else None
        if tracklet.end >= FIRST_UNIX_TIME:
            entry.time = tracklet.end
        else:
            entry.offset = tracklet.end
        return entry

    def _note(self, tracklets: list[Tracklet], entries: list[int]) -> None:
        for tracklet, entry in zip(tracklets, entries, strict=True):
            self.stored[tracklet] = Stored(entry, tracklet.crops)
            self.cameras.add(tracklet.camera)

    def _past_cap(self, tracklets: list[Tracklet], replaced: set[int]) -> list[int]:
        """The entries that those of the tracklets' people who have too many can best spare."""
        identities = {t.identity.person or 0: t.identity for t in tracklets if t.identity}
        own: dict[int | None, list[Entry]] = {}
        for entry in self.gallery.entries(Filter(people=identities, kinds=["tracked"])):
            if entry.entry not in replaced:
                own.setdefault(entry.person, []).append(entry)
        extra = {
            e.entry for held in own.values() for e in _least_needed(held)[: -self._most_vectors]
        }
        for identity in identities.values() if extra else ():
            for tracklet in identity.tracklets:
                if tracklet in self.stored and self.stored[tracklet].entry in extra:
                    del self.stored[tracklet]
        return sorted(extra)


def _longest(identity: Identity) -> Tracklet:
    return max(identity.tracklets, key=lambda one: one.seconds)


def _least_needed(entries: list[Entry]) -> list[Entry]:
    """The oldest first, but those that a later track of the same stay follows before any other."""

    def seconds(entry: Entry) -> float:
        return entry.time.timestamp() if entry.time else entry.offset or 0.0

    in_order = sorted(entries, key=lambda entry: (entry.camera or "", seconds(entry)))
    followed = {
        one.entry
        for one, after in pairwise(in_order)
        if one.camera == after.camera and seconds(after) - seconds(one) <= SAME_STAY
    }
    return sorted(entries, key=lambda entry: (entry.entry not in followed, entry.entry))

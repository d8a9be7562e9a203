"""Keeping the linker's people in a gallery, as one entry for each track."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from reid_sdk.cameras.events import Event, Kind
from reid_sdk.cameras.linker import Change, Linker
from reid_sdk.cameras.tracks import Identity, Track
from reid_sdk.gallery import Filter, Gallery, NewEntry

FIRST_UNIX_TIME = 1e9  # 2001: a clock that reads less is taken for a stopwatch
STALE = 300.0  # seconds, after which someone who is still in view is stored afresh
MAX_EVENTS = 10_000


class Stored(NamedTuple):
    entry: int
    looks: int
    time: float


class Ledger:
    def __init__(self, gallery: Gallery, linker: Linker, most_vectors: int, keep: float) -> None:
        self._keep = keep
        self.gallery, self.linker, self._most_vectors = gallery, linker, most_vectors
        self.events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self.stored: dict[Track, Stored] = {}
        self.cameras: set[str] = set()  # whose tracks it has written
        self.version = -1  # the gallery's, if nobody else has written to it
        self.names: dict[int, str] = {}  # as events have given them, by person
        self.witnesses: dict[int, int] = {}  # an entry of each, to show whom they are merged into
        self._unsaved: dict[Track, None] = {}

    def identity(self, person: int, name: str | None, born: float, time: float) -> Identity:
        for one in self.linker.roster.identities:
            if one.person == person:
                return one
        tracked = Filter(people=[person], kinds=["tracked"])
        seen_before = person in self.names or self.gallery.entries(tracked, limit=1)
        forgotten = time - self.linker.window if seen_before else None
        return Identity(born, settled=True, person=person, name=name, forgotten=forgotten)

    def announce(self, event: Event) -> None:
        self.events.append(event)
        if gone := {"erased": event.person, "merged": event.previous}.get(event.kind):
            self.names.pop(gone, None)
            self.witnesses.pop(gone, None)
        if event.person and event.name:
            self.names[event.person] = event.name

    def apply(self, time: float) -> None:
        """Give IDs to new people, and record the linker's other changes."""
        changes = self.linker.changes
        for change in changes:
            if change.kind == "merged":
                self._merge(change, time)
        tracks = list(dict.fromkeys(change.track for change in changes))
        founded = self._found([track.identity for track in tracks])
        for change in changes:
            if parent := change.parent:
                heir = change.track
                where = {"camera": heir.camera, "track": heir.number, "parent": parent.number}
                self.announce(Event("split", heir.start, since=parent.end, **where))  # type: ignore[arg-type]
        changes.clear()
        urgent = False
        for track in tracks:
            identity, previous = track.identity, track.person
            if identity.person is None:
                continue
            if identity.person != previous:
                first: Kind = "new" if track in founded else "linked"
                kind: Kind = first if previous is None else "corrected"
                who = identity.person, identity.name
                self.announce(Event(kind, time, *who, track.camera, track.number, previous))
                track.person = identity.person
            # Erasing a person finds only what is stored as theirs, and is seen only through that.
            if track not in founded and (track.person != previous or self._has_grown(track, 1)):
                self._unsaved[track] = None
                urgent |= previous not in (None, track.person)
                urgent |= not any(other in self.stored for other in identity.tracks)
        if urgent:
            self.save()

    def save(self, following: Iterable[Track] = ()) -> None:
        """Store what has changed, and those of `following` that are much better known by now."""
        self._unsaved |= {track: None for track in following if self._has_grown(track, 2)}
        tracks = [track for track in self._unsaved if track.identity.person is not None]
        if tracks:
            entries = self.gallery.write([self._entry(track) for track in tracks])
            self.version += 1
            old = [self.stored[track].entry for track in tracks if track in self.stored]
            self._note(tracks, entries)
            if old := old + self._past_cap(tracks, set(old)):
                self.gallery.remove(old)
                self.version += 1
        self._unsaved.clear()

    def drop(self, tracks: list[Track]) -> None:
        self.linker.drop(tracks)
        for track in tracks:
            if (stored := self.stored.pop(track, None)) and track.person in self.names:
                self.witnesses[track.person] = stored.entry

    def _merge(self, change: Change, time: float) -> None:
        previous, change.old.person, into = change.old.person, None, change.new
        if previous is None:
            return
        if into.person is None:
            into.person = previous
        else:
            self.gallery.merge(previous, into.person)
            self.version += 1
            self.note_merge(previous, into, time)

    def note_merge(self, previous: int, into: Identity, time: float) -> None:
        self.announce(Event("merged", time, into.person, into.name, previous=previous))
        for track in into.tracks:
            if track.person == previous:
                track.person = into.person

    def _found(self, identities: list[Identity]) -> list[Track]:
        new = [one for one in dict.fromkeys(identities) if one.settled and one.person is None]
        tracks = [identity.tracks[0] for identity in new]
        if not tracks:
            return []
        made = self.gallery.new_people([self._entry(track) for track in tracks])
        self.version += 1
        for identity, (person, _) in zip(new, made, strict=True):
            identity.person = person
        old = [self.stored[track].entry for track in tracks if track in self.stored]
        self._note(tracks, [entry for _, entry in made])
        if old:
            self.save()  # first, or a person whose other tracks are unsaved would go with these
            self.gallery.remove(old)
            self.version += 1
        return tracks

    def _has_grown(self, track: Track, factor: int) -> bool:
        stored = self.stored.get(track)
        return not stored or track.looks > factor * stored.looks or track.end - stored.time > STALE

    def _entry(self, track: Track) -> NewEntry:
        is_time = track.end >= FIRST_UNIX_TIME
        best = track.best
        return NewEntry(
            track.vector,
            track.identity.person,
            "tracked",
            track.camera,
            time=track.end if is_time else None,
            offset=None if is_time else track.end,
            thumbnail=best.thumbnail if best else None,
            keep=self._keep,
        )

    def _note(self, tracks: list[Track], entries: list[int]) -> None:
        for track, entry in zip(tracks, entries, strict=True):
            self.stored[track] = Stored(entry, track.looks, track.end)
            self.cameras.add(track.camera)

    def _past_cap(self, tracks: list[Track], replaced: set[int]) -> list[int]:
        """The oldest entries of those of the tracks' people who have too many."""
        identities = {t.identity.person: t.identity for t in tracks if t.identity.person}
        own: dict[int | None, list[int]] = {}
        for entry in self.gallery.entries(Filter(people=identities, kinds=["tracked"])):
            if entry.entry not in replaced:
                own.setdefault(entry.person, []).append(entry.entry)
        extra = {entry for entries in own.values() for entry in entries[: -self._most_vectors]}
        for identity in identities.values() if extra else ():
            for track in identity.tracks:
                if track in self.stored and self.stored[track].entry in extra:
                    del self.stored[track]
        return sorted(extra)

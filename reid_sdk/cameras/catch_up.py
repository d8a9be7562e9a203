"""Following what others do to a tracker's gallery: earlier runs, other trackers, and erasure."""

from __future__ import annotations

import time as wall

from reid_sdk.cameras.events import Event
from reid_sdk.cameras.ledger import FIRST_UNIX_TIME, Ledger, Stored
from reid_sdk.cameras.tracks import Identity
from reid_sdk.gallery import Entry, Filter

ENTRIES_A_SECOND = 2_000  # a tracker that holds more than this catches up less often than it could
NO_CLOCK = -1
ENROLLED = Filter(kinds=["enrolled"])


class CatchUp:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._gallery, self._linker = ledger, ledger.gallery, ledger.linker
        self._last_entry, self._rest_until = 0, 0.0
        self.anyone_enrolled = False

    def run(self, time: float, clock: int, *, now: bool = False) -> None:
        """Costs one small read unless someone else has written."""
        ledger, version = self._ledger, self._gallery.version
        if version == ledger.version or (wall.monotonic() < self._rest_until and not now):
            return
        self.anyone_enrolled = bool(self._gallery.entries(ENROLLED, limit=1))
        oldest = min((stored.entry for stored in ledger.stored.values()), default=None)
        recent = wall.time() - self._linker.window
        entries = self._gallery.entries(
            Filter(kinds=["tracked"], added_since=None if oldest else max(0, recent)),
            after=oldest - 1 if oldest else 0,
        )
        identities = {one.person: one for one in self._linker.roster.identities if one.person}
        unseen = [
            entry
            for entry in entries
            if entry.entry > self._last_entry
            and entry.camera not in ledger.cameras
            and entry.added.timestamp() >= recent
        ]
        self._load(unseen, identities, time, clock)
        held = {entry.entry: entry for entry in entries}
        stale: set[str] = set()
        for identity in list(identities.values()):
            stale |= self._follow(identity, held, time)
        for camera in stale:
            self._linker.roster.refit(camera)  # so that nothing of the erased stays in its bias
        read = len(entries) + self._follow_departed(time)
        self._last_entry, ledger.version = max(held, default=self._last_entry), version
        self._rest_until = wall.monotonic() + (read > ENTRIES_A_SECOND) * read / ENTRIES_A_SECOND

    def _load(
        self, entries: list[Entry], identities: dict[int, Identity], time: float, clock: int
    ) -> None:
        vectors = self._gallery.vectors([entry.entry for entry in entries])
        for entry, vector in zip(entries, vectors, strict=True):
            if entry.person is None or entry.camera is None:
                continue
            if entry.time and time >= FIRST_UNIX_TIME:
                seen, on = entry.time.timestamp(), clock
            else:  # its stopwatch may have been reset since, so go by whichever makes it older
                by_wall = time - (wall.time() - entry.added.timestamp())
                seen, on = min(by_wall, time if entry.offset is None else entry.offset), NO_CLOCK
            made = Identity(seen, settled=True, person=entry.person, name=entry.name)
            made.forgotten = time - self._linker.window  # it may have been here before
            identity = identities.setdefault(entry.person, made)
            track = self._linker.load(identity, entry.camera, on, seen, vector.copy())
            track.person = entry.person
            self._ledger.stored[track] = Stored(entry.entry, track.looks, seen)

    def _follow(self, identity: Identity, held: dict[int, Entry], time: float) -> set[str]:
        """Make an identity what the gallery says. Return the cameras that lost a track."""
        ledger, person = self._ledger, identity.person
        entries = {
            t: held.get(ledger.stored[t].entry) for t in identity.tracks if t in ledger.stored
        }
        kept = {track: entry for track, entry in entries.items() if entry}
        gone = [t for t in identity.tracks if not kept or (t in entries and t not in kept)]
        ledger.drop(gone)
        if not kept and gone and not self._gallery.entries(Filter(people=[person or 0]), limit=1):
            ledger.announce(Event("erased", time, person))
        own = [entry for entry in kept.values() if entry.person == person]
        if own and own[0].name != identity.name:
            identity.name, identity.pinned = own[0].name, True
            ledger.announce(Event("named", time, person, identity.name))
        for track, entry in kept.items():
            if entry.person and entry.person != track.identity.person:
                other = ledger.identity(entry.person, entry.name, track.start, time)
                if own or identity.person is None:
                    self._linker.move(track, other)
                else:
                    identity.person = None  # the gallery has merged them already
                    self._linker.merge(identity, other)
                    ledger.note_merge(person or 0, other, time)
        return {track.camera for track in gone}

    def _follow_departed(self, time: float) -> int:
        """Report on those announced by name who have no track left. Return the entries read."""
        ledger = self._ledger
        departed = ledger.names.keys() - {one.person for one in self._linker.roster.identities}
        entries = self._gallery.entries(Filter(people=departed)) if departed else []
        # An enrolled entry is the best witness, since it does not expire.
        held = {e.person: e for e in sorted(entries, key=lambda e: e.kind == "enrolled")}
        for person in sorted(departed):
            if entry := held.get(person):
                if entry.name != ledger.names[person]:
                    ledger.announce(Event("named", time, person, entry.name))
                ledger.witnesses[person] = entry.entry
            elif (entry := self._witness(person)) and entry.person:
                ledger.announce(Event("merged", time, entry.person, entry.name, previous=person))
            else:
                ledger.announce(Event("erased", time, person))
        return len(entries)

    def _witness(self, person: int) -> Entry | None:
        wanted = self._ledger.witnesses.get(person)
        found = self._gallery.entries(after=wanted - 1, limit=1) if wanted else []
        return found[0] if found and found[0].entry == wanted else None

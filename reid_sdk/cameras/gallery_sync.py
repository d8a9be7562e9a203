"""Following what others do to a tracker's gallery: earlier runs, other trackers, and erasure."""

from __future__ import annotations

import time as wall

from reid_sdk.cameras.engine import NO_CLOCK, IdentityEngine
from reid_sdk.cameras.events import Event
from reid_sdk.cameras.gallery_writer import FIRST_UNIX_TIME, GalleryWriter, Stored
from reid_sdk.cameras.tracklets import Identity, Tracklet
from reid_sdk.gallery import Entry, Filter

ENTRIES_A_SECOND = 2_000  # a tracker that holds more than this catches up less often than it could
ENROLLED = Filter(kinds=["enrolled"])


class GallerySync:
    def __init__(self, writer: GalleryWriter, engine: IdentityEngine) -> None:
        self._writer, self._gallery = writer, writer.gallery
        self._engine, self._bank = engine, engine.bank
        self._last_entry, self._rest_until = 0, 0.0
        self.anyone_enrolled = False

    def run(self, time: float, clock: int, *, now: bool = False) -> None:
        """Costs one small read unless someone else has written."""
        writer, version = self._writer, self._gallery.version
        if version == writer.version or (wall.monotonic() < self._rest_until and not now):
            return
        self.anyone_enrolled = bool(self._gallery.entries(ENROLLED, limit=1))
        oldest = min((stored.entry for stored in writer.stored.values()), default=None)
        recent = wall.time() - self._engine.link_window
        entries = self._gallery.entries(
            Filter(kinds=["tracked"], added_since=None if oldest else max(0, recent)),
            after=min(oldest - 1, self._last_entry) if oldest else 0,
        )
        identities = {one.person: one for one in self._bank.identities.values() if one.person}
        unseen = [
            entry
            for entry in entries
            if entry.entry > self._last_entry
            and entry.camera not in writer.cameras
            and entry.added.timestamp() >= recent
        ]
        self._load(unseen, identities, time, clock)
        held = {entry.entry: entry for entry in entries}
        present = [one for one in identities.values() if one.tracklets]
        if erased := [one for identity in present for one in self._follow(identity, held, time)]:
            self._engine.forget(erased)
        read = len(entries) + self._follow_departed(time)
        self._last_entry, writer.version = max(held, default=self._last_entry), version
        self._rest_until = wall.monotonic() + (read > ENTRIES_A_SECOND) * read / ENTRIES_A_SECOND

    def _load(
        self, entries: list[Entry], identities: dict[int, Identity], time: float, clock: int
    ) -> None:
        # A tracker replaces its entries as their tracks grow, so some may have gone.
        vectors = self._gallery.held_vectors([entry.entry for entry in entries])
        for entry in entries:
            vector = vectors.get(entry.entry)
            if vector is None or entry.person is None or entry.camera is None:
                continue
            if entry.time and time >= FIRST_UNIX_TIME:
                seen, on = entry.time.timestamp(), clock
            else:  # its stopwatch may have been reset since, so go by whichever makes it older
                by_wall = time - (wall.time() - entry.added.timestamp())
                seen, on = min(by_wall, time if entry.offset is None else entry.offset), NO_CLOCK
            if entry.person not in identities:
                identities[entry.person] = self._bank.new(entry.person, entry.name)
            where = entry.camera, on, (seen, seen)
            tracklet = self._engine.load(identities[entry.person], *where, vector.copy())
            self._writer.stored[tracklet] = Stored(entry.entry, 0)

    def _follow(self, identity: Identity, held: dict[int, Entry], time: float) -> list[Tracklet]:
        """Make an identity what the gallery says. Return the tracklets that were erased."""
        writer, person = self._writer, identity.person
        entries = {
            t: held.get(writer.stored[t].entry) for t in identity.tracklets if t in writer.stored
        }
        kept = {track: entry for track, entry in entries.items() if entry}
        gone = [t for t in identity.tracklets if not kept or (t in entries and t not in kept)]
        if not kept and gone and not self._gallery.entries(Filter(people=[person or 0]), limit=1):
            writer.announce(Event("erased", time, person))
            identity.name = None
        own = [entry for entry in kept.values() if entry.person == person]
        if own and own[0].name != identity.name:
            identity.name = own[0].name
            self._bank.freeze(min(kept, key=lambda one: one.number))
            writer.announce(Event("named", time, person, identity.name))
        for tracklet, entry in kept.items():
            if entry.person and entry.person != person:
                other = self._bank.of_person(entry.person, entry.name)
                if not own and identity.person is not None:
                    identity.person = None  # the gallery has merged them already
                    self._bank.merge(identity, other)
                    writer.note_merge(person or 0, other, time)
                self._bank.move(tracklet, other)
                self._bank.freeze(tracklet)
        return gone

    def _follow_departed(self, time: float) -> int:
        """Report on those announced by name who have no track left. Return the entries read."""
        writer = self._writer
        present = {one.person for one in self._bank.identities.values() if one.tracklets}
        departed = writer.names.keys() - present
        entries = self._gallery.entries(Filter(people=departed)) if departed else []
        # An enrolled entry is the best anchor, since it does not expire.
        held = {e.person: e for e in sorted(entries, key=lambda e: e.kind == "enrolled")}
        for person in sorted(departed):
            if entry := held.get(person):
                if entry.name != writer.names[person]:
                    writer.announce(Event("named", time, person, entry.name))
                writer.anchors[person] = entry.entry
            elif (entry := self._anchor(person)) and entry.person:
                writer.announce(Event("merged", time, entry.person, entry.name, previous=person))
            else:
                writer.announce(Event("erased", time, person))
        for identity in [one for one in self._bank.identities.values() if not one.tracklets]:
            identity.name = writer.names.get(identity.person or 0)
            if identity.name is None:
                del self._bank.identities[identity.label]
        return len(entries)

    def _anchor(self, person: int) -> Entry | None:
        wanted = self._writer.anchors.get(person)
        found = self._gallery.entries(after=wanted - 1, limit=1) if wanted else []
        return found[0] if found and found[0].entry == wanted else None

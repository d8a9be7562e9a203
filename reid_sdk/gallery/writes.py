"""The statements that change a gallery. Each function runs inside its caller's transaction."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from reid_sdk.errors import GalleryError, UnknownPersonError
from reid_sdk.gallery import checks, reads, revisions
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.records import Erasure, Group, NewEntry, Who
from reid_sdk.gallery.store import Index, Session
from reid_sdk.model.manifest import Manifest

COLUMNS = """id, person, kind, camera, "time", source, "offset", x1, y1, x2, y2, added, keep,
"first", "last", crops, quality, agreement, digest"""
NO_BOX = (None,) * 4


def add_entries(
    session: Session, index: Index, manifest: Manifest, entries: Sequence[NewEntry]
) -> list[int]:
    if not entries:
        return []
    vectors = checks.unit_rows([entry.vector for entry in entries], manifest.dimension)
    if not vectors.any(axis=1).all():
        at = vectors.any(axis=1).argmin()
        raise GalleryError(f"embedding {at} is all zeros, as for a box with no pixels")
    people = _people(session, [entry.who for entry in entries])
    ids, now = session.new_ids("entries", len(entries)), datetime.now(UTC).timestamp()
    rows = (
        (
            *(id_, person, checks.kind(e.kind), checks.camera(e.camera)),
            *(checks.seconds(e.time), e.source),
            None if e.offset is None else float(e.offset),
            *(NO_BOX if e.box is None else map(float, e.box)),
            checks.seconds(e.added) or now,
            e.keep,
            *checks.appearance(e),
            e.digest,
        )
        for id_, person, e in zip(ids, people, entries, strict=True)
    )
    session.insert("entries", COLUMNS, rows)
    pairs = list(zip(ids, entries, strict=True))
    pictures = [(id_, e.thumbnail, e.crop) for id_, e in pairs if e.thumbnail or e.crop]
    session.insert("pictures", "entry, thumbnail, crop", pictures)
    appearances = [
        (
            *(id_, e.tracklets, checks.packed_rows(e.views, manifest.dimension, "views", "<f2")),
            *(checks.packed_rows(getattr(e, k), n, k) for k, n in reads.WIDTHS.items()),
        )
        for id_, e in pairs
        if not (e.path is e.pooled is e.views is None)
    ]
    session.insert("appearances", "entry, tracklets, views, path, pooled", appearances)
    store_features(session, manifest, ids, vectors, [entry.feature_map for entry in entries])
    session.run("UPDATE state SET entries = entries + ?", len(ids))
    index.add(session, ids, vectors)
    return ids


def store_features(
    session: Session,
    manifest: Manifest,
    ids: Sequence[int],
    vectors: np.ndarray,
    maps: Sequence[np.ndarray | None] | np.ndarray,
) -> None:
    data = map(np.ndarray.tobytes, vectors.astype("<f4", copy=False))
    session.insert("vectors", "entry, data", zip(ids, data, strict=True))
    if manifest.matcher:
        halves = (checks.feature_map(one, manifest.matcher.shape).tobytes() for one in maps)
        session.insert("maps", "entry, data", zip(ids, halves, strict=True))


def add_people(session: Session, names: Sequence[str | None]) -> list[int]:
    ids = session.new_ids("people", len(names))
    session.insert("people", "id, name", zip(ids, names, strict=True))
    return ids


def _people(session: Session, whos: list[Who | None]) -> list[int | None]:
    distinct = [who for who in dict.fromkeys(whos) if who is not None]
    names = {who: checks.label(who, "name") for who in distinct if isinstance(who, str)}
    text, value = session.among("name", names.values())
    known = dict(session.run(f"SELECT name, id FROM people WHERE {text}", value))
    new = [name for name in dict.fromkeys(names.values()) if name not in known]
    known.update(zip(new, add_people(session, new), strict=True))
    ids: dict[Who | None, int] = {
        who: known[names[who]] if isinstance(who, str) else reads.person_id(session, who)
        for who in distinct
    }
    return [ids.get(who) for who in whos]


def add_groups(
    session: Session, index: Index, manifest: Manifest, groups: Sequence[Sequence[NewEntry]]
) -> list[list[tuple[int, int]]]:
    people = iter(_held_or_new(session, [_who_of(group) for group in groups if group]))
    pairs = [(next(people) if group else 0, group) for group in groups]
    entries = [replace(entry, who=person) for person, group in pairs for entry in group]
    ids = iter(add_entries(session, index, manifest, entries))
    return [[(person, next(ids)) for _ in group] for person, group in pairs]


def regroup(
    session: Session, index: Index, manifest: Manifest, people: Sequence[Group], nobody: Group
) -> int:
    """Return how many entries were added."""
    ids = _held_or_new(session, [group.person for group in people])
    unused, entries = set(ids), []
    for person, group in (*zip(ids, people, strict=True), (None, nobody)):
        entries += [replace(entry, who=person) for entry in group.new]
        unused |= revisions.revise(session, group.moved, person) if group.moved else set()
    add_entries(session, index, manifest, entries)
    _remove_unused_people(session, unused)
    return len(entries)


def _who_of(group: Sequence[NewEntry]) -> Who | None:
    if len(whos := {entry.who for entry in group if entry.who is not None}) > 1:
        raise GalleryError("the entries of one group name different people")
    return next(iter(whos), None)


def _held_or_new(session: Session, whos: Sequence[Who | None]) -> list[int]:
    """Each one's ID. That is a new person's for None, and for someone who has gone."""
    held = {}
    for who in (who for who in whos if who is not None):
        with suppress(UnknownPersonError):
            held[who] = reads.person_id(session, who)
    new = iter(add_people(session, [None] * sum(who not in held for who in whos)))
    return [held[who] if who in held else next(new) for who in whos]


def assign(session: Session, ids: Sequence[int], who: Who | None, *, new: bool) -> int | None:
    text, value = session.among("id", ids)
    owners = {row[0] for row in session.run(f"SELECT person FROM entries WHERE {text}", value)}
    person = None
    if new and owners:
        [person] = add_people(session, [None])
        if who is not None:
            rename(session, person, checks.label(who, "new person's name"))
    elif not new and who is not None:
        person = reads.person_id(session, who)
    revisions.confirm(session, [one for one in (*owners, person) if one], ids)
    session.run(f"UPDATE entries SET person = ? WHERE {text}", person, value)
    _remove_unused_people(session, owners - {None})
    return person


def _remove_unused_people(session: Session, people: Collection[int]) -> int:
    text, value = session.among("id", people)
    unused = "NOT EXISTS (SELECT 1 FROM entries WHERE person = people.id)"
    gone = session.run(f"SELECT id FROM people WHERE {text} AND {unused}", value)
    session.run(f"DELETE FROM people WHERE {text} AND {unused}", value)
    return len(gone)


def remove_entries(session: Session, index: Index, ids: Sequence[int], *, erase: bool) -> Erasure:
    """Delete entries, and with them each person and indexed file that has no other."""
    rows = reads.entry_rows(session, ids).values()
    people = {row[1] for row in rows} - {None}
    sources = sorted({row[6] for row in rows} - {None})
    ids = [row[0] for row in rows]
    if not ids:
        return Erasure(0, 0, [])
    text, value = session.among("id", ids)
    session.run(f"DELETE FROM entries WHERE {text}", value)
    session.run("UPDATE state SET entries = entries - ?", len(ids))
    index.remove(session, ids, erase=erase)
    gone = _remove_unused_people(session, people)
    text, value = session.among("path", sources)
    unused = "NOT EXISTS (SELECT 1 FROM entries WHERE source = sources.path)"
    session.run(f"DELETE FROM sources WHERE {text} AND {unused}", value)
    if erase:
        request_scrub(session)
    return Erasure(len(ids), gone, sources)


def request_scrub(session: Session) -> None:
    """Part of the erasing transaction, so that the next to open the gallery finishes the job."""
    session.run("UPDATE state SET scrub = changes + 1")


def keep_model(session: Session, data: bytes) -> None:
    session.run("UPDATE model SET data = ?, digest = ?", data, digest(data))


def rename(session: Session, who: Who, name: str) -> None:
    person, name = reads.person_id(session, who), checks.label(name, "name")
    if session.run("SELECT 1 FROM people WHERE name = ? AND id <> ?", name, person):
        raise GalleryError("another person has that name: merge them if they are the same")
    session.run("UPDATE people SET name = ? WHERE id = ?", name, person)


def merge(session: Session, who: Who, into: Who) -> int:
    old, kept = reads.person_id(session, who), reads.person_id(session, into)
    if old != kept:
        revisions.confirm(session, [old, kept])
        [(name,)] = session.run("SELECT name FROM people WHERE id = ?", old)
        session.run("UPDATE entries SET person = ? WHERE person = ?", kept, old)
        session.run("DELETE FROM people WHERE id = ?", old)
        session.run("UPDATE people SET name = ? WHERE id = ? AND name IS NULL", name, kept)
    return kept

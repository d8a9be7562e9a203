"""The appearances whose person indexing may still revise.

They keep their tracklets, until a user names or edits their person. What a user decides stands.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from reid_sdk.errors import GalleryError
from reid_sdk.gallery import reads
from reid_sdk.gallery.records import Entry
from reid_sdk.gallery.store import Session

REVISABLE = """FROM appearances JOIN entries e ON e.id = entry
LEFT JOIN people p ON p.id = e.person WHERE tracklets IS NOT NULL AND name IS NULL"""
INDEXED = "kind || '' = 'indexed'"  # the `|| ''` keeps the planner off the kind's index


class OutdatedError(GalleryError):
    """A decision rests on entries that have been edited since."""


class Basis(NamedTuple):
    """The entries that indexing decided with, as it read them."""

    revised: Collection[Entry] = ()
    final: Collection[Entry] = ()


def check(session: Session, basis: Basis) -> None:
    read = {one.entry: (one.person, one.name) for one in (*basis.revised, *basis.final)}
    now = {entry: tuple(row[1:3]) for entry, row in reads.entry_rows(session, read).items()}
    text, value = session.among("entry", [one.entry for one in basis.revised])
    [(revisable,)] = session.run(f"SELECT COUNT(*) {REVISABLE} AND {text}", value)
    if now != read or revisable < len(basis.revised):
        raise OutdatedError("people were edited while their appearances were being linked")


def latest(session: Session, people: Collection[int], each: int) -> list[Entry]:
    query = f"{reads.ENTRY} WHERE person = ? AND {INDEXED} ORDER BY e.id DESC LIMIT ?"
    return [reads.record(Entry, row) for one in people for row in session.run(query, one, each)]


def within(session: Session, source: str, first: float, last: float) -> list[Entry]:
    query = f"""{reads.ENTRY} WHERE source = ? AND {INDEXED} AND "last" >= ? AND "first" <= ?"""
    return [reads.record(Entry, row) for row in session.run(query, source, first, last)]


def tracklets(session: Session, ids: Collection[int]) -> dict[int, bytes]:
    text, value = session.among("entry", ids)
    return dict(session.run(f"SELECT entry, tracklets {REVISABLE} AND {text}", value))


def revise(session: Session, ids: Collection[int], person: int | None) -> set[int]:
    """Move those of `ids` that are still revisable. Return the people whom they leave."""
    text, value = session.among("entry", ids)
    owners = dict(session.run(f"SELECT entry, person {REVISABLE} AND {text}", value))
    text, value = session.among("id", owners)
    session.run(f"UPDATE entries SET person = ? WHERE {text}", person, value)
    return set(owners.values()) - {None}


def confirm(session: Session, people: Collection[int], ids: Collection[int] = ()) -> None:
    """Make final all that these people have now, and the entries of `ids`."""
    theirs, value = session.among("person", people)
    text, others = session.among("entry", ids)
    statement = "UPDATE appearances SET tracklets = NULL WHERE tracklets IS NOT NULL AND"
    session.run(f"{statement} entry IN (SELECT id FROM entries WHERE {theirs})", value)
    session.run(f"{statement} {text}", others)

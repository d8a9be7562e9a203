"""The appearances whose person indexing may still revise.

They keep their tracklets, until a user names or edits their person. What a user decides stands.
"""

from __future__ import annotations

from collections.abc import Collection

from reid_sdk.gallery.store import Session

REVISABLE = """FROM appearances JOIN entries e ON e.id = entry
LEFT JOIN people p ON p.id = e.person WHERE tracklets IS NOT NULL AND name IS NULL"""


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

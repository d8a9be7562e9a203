"""The queries that read a gallery. Both databases run the same text."""

from __future__ import annotations

import numbers
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reid_sdk.errors import StoreError, UnknownEntryError, UnknownPersonError
from reid_sdk.gallery import checks
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.records import Entry, Filter, NewEntry, Person, Source, Span, Who
from reid_sdk.gallery.schema import BEGAN, ENDED, SHUFFLE
from reid_sdk.gallery.store import Session, State

PAGE = 16_384
LAST_ID = 2**63 - 1
ENTRY = """SELECT e.id, person, name, kind, camera, "time", source, "offset", x1, y1, x2, y2, added,
"first", "last", crops, quality, agreement FROM entries e LEFT JOIN people p ON p.id = person"""
SOURCE = 'path, size, modified, "position", settings, fingerprint, frame_rate'
LONGEST_SPAN = """COALESCE((SELECT "last" - "first" FROM entries WHERE "first" IS NOT NULL
ORDER BY "last" - "first" DESC LIMIT 1), 0)"""
WIDTHS = {"path": 5, "pooled": 6}


def state(session: Session) -> State:
    return State(*session.run(f"SELECT {', '.join(State._fields)} FROM state")[0])


def model_bytes(session: Session) -> bytes:
    [(data, expected)] = session.run("SELECT data, digest FROM model")
    if expected and digest(data) != expected:
        raise StoreError("the gallery's copy of its model is damaged: restore it from a backup")
    return data


def conditions(session: Session, where: Filter | None) -> tuple[str, list[object]]:
    """`where` as SQL on `entries e`, and its parameters."""
    where = where or Filter()
    parts: list[tuple[str, object]] = []
    for column, wanted in {
        "camera": where.cameras,
        "person": where.people,
        "kind": where.kinds,
    }.items():
        if wanted is not None:
            parts.append(session.among(column, checks.choices(wanted, column)))
    if where.source is not None:
        given = str(where.source)
        whole = os.path.abspath(given)  # noqa: PTH100 (as indexed files are held)
        either = session.among("source", [given, whole])
        parts.append(("source = ?", given) if given == whole else either)
    times = {
        f"{ENDED} >= ?": where.since,
        # It follows from that, and gives the index a lower bound. The second covers rounding.
        f'"time" IS NOT NULL AND {BEGAN} >= ? - 1 - {LONGEST_SPAN}': where.since,
        f'"time" IS NOT NULL AND {BEGAN} < ?': where.until,
        "added >= ?": where.added_since,
        "added < ?": where.added_until,
        "added + keep < ?": where.expires_until,
    }
    parts += [(text, checks.seconds(time)) for text, time in times.items() if time is not None]
    texts = [text for text, _ in parts]
    if where.named is not None:
        named = "person IN (SELECT id FROM people WHERE name IS NOT NULL)"
        texts.append(named if where.named else f"(person IS NULL OR NOT {named})")
    return " AND ".join(texts) or "TRUE", [value for _, value in parts]


def entry_ids(session: Session, where: Filter | None) -> list[int]:
    text, values = conditions(session, where)
    return sorted(row[0] for row in session.run(f"SELECT id FROM entries e WHERE {text}", *values))


def count_entries(session: Session, where: Filter, limit: int) -> int:
    text, values = conditions(session, where)
    query = f"SELECT COUNT(*) FROM (SELECT 1 FROM entries e WHERE {text} LIMIT ?) AS counted"
    return session.run(query, *values, limit)[0][0]


def passing(session: Session, ids: Collection[int], where: Filter) -> set[int]:
    """Those of `ids` that meet `where`. The cast keeps the planner on the short list of IDs."""
    text, values = conditions(session, where)
    listed, value = session.among("id", ids)
    query = f"SELECT id, CAST(({text}) AS INTEGER) FROM entries e WHERE {listed}"
    return {entry for entry, passes in session.run(query, *values, value) if passes}


def entries(session: Session, where: Filter | None, after: int, limit: int) -> list[Entry]:
    text, values = conditions(session, where)
    query = f"{ENTRY} WHERE {text} AND e.id > ? ORDER BY e.id LIMIT ?"
    rows = session.run(query, *values, int(after), int(limit))  # SQLite binds NumPy's as bytes
    return [record(Entry, row) for row in rows]


def spans(session: Session, where: Filter | None, timed: bool | None, limit: int) -> list[Span]:
    text, values = conditions(session, where)
    text += {None: "", True: ' AND "time" IS NOT NULL', False: ' AND "time" IS NULL'}[timed]
    query = f"""SELECT person, name, camera, source, "time" IS NOT NULL,
    COALESCE({BEGAN}, "first", "offset"), COALESCE({ENDED}, "last", "offset")
    FROM entries e LEFT JOIN people p ON p.id = person
    WHERE {text} AND "offset" IS NOT NULL LIMIT ?"""
    rows = session.run(query, *values, int(limit))  # rounded, or 08:00 could be 07:59:59.999999
    return [Span._make((*row[:5], round(row[5], 3), round(row[6], 3))) for row in rows]


def entry_rows(session: Session, ids: Collection[int]) -> dict[int, Any]:
    text, value = session.among("e.id", ids)
    return {row[0]: row for row in session.run(f"{ENTRY} WHERE {text}", value)}


def record[R: Entry](kind: type[R], row: Sequence[Any], *more: Any, **named: Any) -> R:
    """A row of `ENTRY` as an `Entry`, or with a score and a verdict as a `Match`."""
    time = None if row[5] is None else checks.moment(row[5])
    box = None if row[8] is None else tuple(row[8:12])
    fields: tuple[Any, ...] = (*row[:5], time, row[6], row[7], box, checks.moment(row[12]), *more)
    return kind(
        *fields,
        first=row[13],
        last=row[14],
        crops=row[15],
        quality=row[16],
        agreement=row[17],
        **named,
    )


def box_rows(session: Session, column: str, ids: Collection[int]) -> dict[int, np.ndarray]:
    """The `path` or `pooled` of those entries that have one."""
    found = blobs(session, "appearances", column, ids).items()
    return {entry: np.frombuffer(data, "<f8").reshape(-1, WIDTHS[column]) for entry, data in found}


def views(session: Session, ids: Collection[int], dimension: int) -> dict[int, np.ndarray]:
    """Of those entries that have any."""
    found = blobs(session, "appearances", "views", ids).items()
    return {entry: np.frombuffer(data, "<f2").reshape(-1, dimension) for entry, data in found}


def blobs(session: Session, table: str, column: str, ids: Collection[int]) -> dict[int, bytes]:
    text, value = session.among("entry", ids)
    query = f"SELECT entry, {column} FROM {table} WHERE {text} AND {column} IS NOT NULL"
    return dict(session.run(query, value))


def arrays(session: Session, table: str, ids: Sequence[int], dtype: str) -> np.ndarray:
    """One flat row for each of `ids`, of which there is at least one."""
    found = blobs(session, table, "data", ids)
    if missing := [entry for entry in ids if entry not in found]:
        raise UnknownEntryError(f"no entry {missing[0]} in the gallery")
    return np.frombuffer(b"".join([found[entry] for entry in ids]), dtype).reshape(len(ids), -1)


def vectors(session: Session, ids: Sequence[int]) -> np.ndarray:
    return arrays(session, "vectors", ids, "<f4")


def held_vectors(session: Session, ids: Collection[int]) -> dict[int, np.ndarray]:
    found = blobs(session, "vectors", "data", ids).items()
    return {entry: np.frombuffer(data, "<f4") for entry, data in found}


def pages(
    session: Session, table: str, dtype: str, after: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the IDs and the rows of a table of arrays, in order and in bounded memory."""
    query = f"SELECT entry, data FROM {table} WHERE entry > ? ORDER BY entry LIMIT {PAGE}"
    while rows := session.run(query, after):
        data = np.frombuffer(b"".join([row[1] for row in rows]), dtype)
        yield np.array([row[0] for row in rows]), data.reshape(len(rows), -1)
        after = rows[-1][0]


def camera_sample(session: Session, camera: str, size: int) -> list[tuple[int, int | None]]:
    """The entry and person IDs of an even sample of one camera's entries."""
    query = f"SELECT id, person FROM entries WHERE camera = ? ORDER BY ({SHUFFLE}), id LIMIT ?"
    return session.run(query, camera, size)


def cameras(session: Session) -> dict[str, int]:
    query = "SELECT camera, COUNT(*) FROM entries WHERE camera IS NOT NULL GROUP BY camera"
    return dict(sorted(session.run(query)))


def sources(session: Session, paths: Collection[str]) -> dict[str, Source]:
    text, value = session.among("path", paths)
    rows = session.run(f"SELECT {SOURCE} FROM sources WHERE {text}", value)
    return {row[0]: Source(*row) for row in rows}


def sources_like(session: Session, files: Collection[Source]) -> list[Source]:
    """The rows with one of their fingerprints, or with none and one of their dates."""
    printed, prints = session.among("fingerprint", {file.fingerprint for file in files})
    dated, dates = session.among("modified", {file.modified for file in files})
    query = f"""SELECT {SOURCE} FROM sources WHERE {printed} UNION ALL
    SELECT {SOURCE} FROM sources WHERE fingerprint IS NULL AND {dated}"""
    return [Source(*row) for row in session.run(query, prints, dates)] if files else []


def not_held(session: Session, who: Who, new: Sequence[NewEntry]) -> list[NewEntry]:
    """Those whose picture, camera and time are not those of an entry of `who`."""
    try:
        person = person_id(session, who)
    except UnknownPersonError:
        return list(new)
    query = 'SELECT digest, camera, "time" FROM entries WHERE person = ? AND digest IS NOT NULL'
    held = {*map(tuple, session.run(query, person))}
    return [
        e for e in new if (e.digest, checks.camera(e.camera), checks.seconds(e.time)) not in held
    ]


def person_id(session: Session, who: Who) -> int:
    if isinstance(who, numbers.Integral) and not isinstance(who, bool):
        found = 0 < int(who) <= LAST_ID and session.run(
            "SELECT id FROM people WHERE id = ?", int(who)
        )
    else:
        found = session.run("SELECT id FROM people WHERE name = ?", checks.label(who, "name"))
    if not found:
        raise UnknownPersonError(f"no person {who!r} in the gallery")
    return found[0][0]


def named_people(session: Session, where: Filter | None, limit: int) -> int:
    """How many named people have an entry that meets `where`, counting no further than `limit`."""
    text, values = conditions(session, where)
    if where is not None:  # a name goes with its last entry, so without a filter each has one
        text = f"EXISTS (SELECT 1 FROM entries e WHERE person = p.id AND {text})"
    query = f"""SELECT COUNT(*)
    FROM (SELECT 1 FROM people p WHERE name IS NOT NULL AND {text} LIMIT ?) AS some_people"""
    return session.run(query, *values, limit)[0][0]


def by_named_person(
    session: Session, ids: Sequence[int], besides: Collection[int]
) -> dict[int, list[int]]:
    """Those of `ids` that belong to other named people. Both they and the people keep its order."""
    text, value = session.among("e.id", ids)
    query = f"""SELECT e.id, person, name FROM entries e LEFT JOIN people p ON p.id = person
    WHERE {text}"""
    owners = {entry: one for entry, one, name in session.run(query, value) if name is not None}
    found: dict[int, list[int]] = {}
    for entry in ids:
        if (person := owners.get(entry)) is not None and person not in besides:
            found.setdefault(person, []).append(entry)
    return found


def cohort_sample(session: Session, where: Filter, besides: Collection[int]) -> list[int]:
    """A bounded number of entries that meet `where`, of a bounded number of other named people."""
    text, values = conditions(session, replace(where, named=None))
    own = f"SELECT id FROM entries e WHERE person = {{}} AND {text}"
    query = (
        f"SELECT id FROM people p WHERE name IS NOT NULL AND EXISTS ({own.format('p.id')}) LIMIT 32"
    )
    others = {row[0] for row in session.run(query, *values)} - set(besides)
    query = f"{own.format('?')} ORDER BY id DESC LIMIT 32"
    return [row[0] for person in others for row in session.run(query, person, *values)]


def latest_people(session: Session, where: Filter, limit: int) -> list[int]:
    """Those, named or not, who have an entry that meets `where`."""
    text, values = conditions(session, where)
    own = f"SELECT 1 FROM entries e WHERE person = p.id AND {text}"
    query = f"SELECT id FROM people p WHERE EXISTS ({own}) ORDER BY id DESC LIMIT ?"
    return [row[0] for row in session.run(query, *values, limit)]


def latest_entries(session: Session, person: int, where: Filter | None, limit: int) -> list[Any]:
    """Rows of ID, crops and agreement."""
    text, values = conditions(session, where)
    query = f"""SELECT id, crops, COALESCE(agreement, 1) FROM entries e
    WHERE person = ? AND {text} ORDER BY id DESC LIMIT ?"""
    return session.run(query, person, *values, limit)


def people(
    session: Session, named: bool | None, indexed: bool | None, after: int, limit: int
) -> list[Person]:
    text = {None: "TRUE", True: "name IS NOT NULL", False: "name IS NULL"}[named]
    own = "FROM entries WHERE person = p.id"
    if indexed is not None:  # the `|| ''` keeps the planner on the person's index, not the kind's
        only = f"name IS NULL AND NOT EXISTS (SELECT 1 {own} AND kind || '' <> 'indexed')"
        text += f" AND {'' if indexed else 'NOT '}({only})"
    query = f"""SELECT id, name, (SELECT COUNT(*) {own}), (SELECT MAX(added) {own})
    FROM people p WHERE {text} AND id > ? ORDER BY id LIMIT ?"""
    return [
        Person(person, name, count, None if added is None else checks.moment(added))
        for person, name, count, added in session.run(query, int(after), int(limit))
    ]

"""Forgetting a person, with every unnamed copy of their pictures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from reid_sdk.gallery import reads, writes
from reid_sdk.gallery.records import Entry, Erasure, Who
from reid_sdk.gallery.store import Index, Session

SAME_VECTOR = 1 - 1e-5  # a cosine that only rounding keeps from 1
FIRST_TRY, QUERIES_AT_ONCE = 8, 256
UNNAMED = "NOT EXISTS (SELECT 1 FROM people WHERE id = copy.person AND name IS NOT NULL)"
UNNAMED_PICTURE = f'copy."offset" IS NULL AND {UNNAMED}'
# The same box at the same moment, in another file with the same content.
IN_COPIED_RECORDINGS = f"""SELECT copy.id FROM entries own
JOIN sources a ON a.path = own.source
JOIN sources b ON b.fingerprint = a.fingerprint AND b.path <> a.path
JOIN entries copy ON copy.source = b.path AND copy."offset" = own."offset"
    AND copy.x1 = own.x1 AND copy.y1 = own.y1
WHERE own.person = ? AND {UNNAMED}"""


def forget(session: Session, index: Index, who: Who) -> Erasure:
    person = reads.person_id(session, who)
    erased = writes.remove_entries(session, index, _entries_of(session, index, person), erase=True)
    empty = session.run("SELECT 1 FROM people WHERE id = ?", person)  # one who had no entries
    session.run("DELETE FROM people WHERE id = ?", person)
    writes.request_scrub(session)
    return Erasure(erased.entries, erased.people + len(empty), erased.sources)


def preview(session: Session, index: Index, who: Who) -> Erasure:
    person = reads.person_id(session, who)
    ids = _entries_of(session, index, person)
    found = [reads.record(Entry, row) for row in reads.entry_rows(session, ids).values()]
    owners = Counter(entry.person for entry in found if entry.person)
    text, value = session.among("person", owners)
    held = session.run(f"SELECT person, COUNT(*) FROM entries WHERE {text} GROUP BY person", value)
    emptied = {person, *(owner for owner, count in held if count == owners[owner])}
    return Erasure(len(found), len(emptied), sorted({e.source for e in found if e.source}))


def _entries_of(session: Session, index: Index, person: int) -> list[int]:
    """A person's entries, and unnamed ones of the same pictures or appearances."""
    own = session.run('SELECT id, "offset" IS NULL FROM entries WHERE person = ?', person)
    found = {entry for entry, _ in own}
    found |= {row[0] for row in session.run(IN_COPIED_RECORDINGS, person)}
    for column in ("source", "digest"):
        query = f"""SELECT copy.id FROM entries copy WHERE {UNNAMED_PICTURE}
        AND copy.{column} IN (SELECT {column} FROM entries WHERE person = ?)"""
        found |= {row[0] for row in session.run(query, person)}
    # Format 1 kept no digests, and a model of another size gives others.
    stills = [entry for entry, is_still in own if is_still]
    text, value = session.among("copy.id", set(_same_vectors(session, index, stills)))
    query = f"SELECT id FROM entries copy WHERE {text} AND source IS NOT NULL AND {UNNAMED_PICTURE}"
    return sorted(found | {row[0] for row in session.run(query, value)})


def _same_vectors(session: Session, index: Index, entries: Sequence[int]) -> Iterator[int]:
    state = reads.state(session)
    for start in range(0, len(entries), QUERIES_AT_ONCE):
        vectors, k = reads.vectors(session, entries[start : start + QUERIES_AT_ONCE]), FIRST_TRY
        while len(vectors):
            nearest = index.nearest(session, state, vectors, min(k, state.entries), None)
            crowded = []
            for vector, ids in zip(vectors, nearest, strict=True):
                same = ids[reads.vectors(session, ids.tolist()) @ vector >= SAME_VECTOR]
                crowded.append(len(same) == k)
                yield from same.tolist()
            vectors, k = vectors[crowded], 8 * k

"""A SQLite gallery's index, held in memory: exact while it is small, and by codes once it is large.

Before each search it catches up with the file, so every process sees every change at once.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence

import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.held_rows import Codes, Vectors
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.store import Session, State

INDEX_SCHEMA = """
CREATE TABLE codebook (entries INTEGER, parts INTEGER, centres BLOB, mean BLOB, step BLOB);
CREATE TABLE codebook_sample (entry INTEGER PRIMARY KEY);
CREATE TABLE codes (entry {of_entry}, data BLOB NOT NULL);
CREATE TABLE removals (id INTEGER PRIMARY KEY, entry INTEGER NOT NULL);
"""
EXACT_UP_TO = 50_000  # entries
GROWTH = 4  # a codebook is fitted again when the gallery has grown this many times
LONGEST_LOG = 100_000  # removals, after which every process reads the index afresh


class LocalIndex:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._layout: int | None = None
        self._changes, self._last_entry, self._last_removal = -1, 0, 0
        self._held = Vectors()
        self._filtered: tuple[object, Vectors] | None = None

    def add(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None:
        state = reads.state(session)
        self._follow_layout(session, state)
        codebook = self._held.codebook if isinstance(self._held, Codes) else None
        if state.entries > (GROWTH * codebook.entries if codebook else EXACT_UP_TO):
            self.rebuild(session)
        elif codebook:
            codebook.write_codes(session, ids, vectors)

    def remove(self, session: Session, ids: Sequence[int], *, erase: bool) -> None:
        fitted_to_them = "SELECT 1 FROM codebook_sample WHERE entry NOT IN (SELECT id FROM entries)"
        [(logged,)] = session.run("SELECT COALESCE(MAX(id), 0) FROM removals")
        if erase and session.run(fitted_to_them):
            self.rebuild(session)
        elif erase or logged + len(ids) > LONGEST_LOG:
            self._new_layout(session)
        else:
            session.insert("removals", "entry", zip(ids))

    def rebuild(self, session: Session) -> None:
        for table in ("codebook", "codebook_sample", "codes"):
            session.run(f"DELETE FROM {table}")
        self._new_layout(session)
        if (entries := reads.state(session).entries) > EXACT_UP_TO:
            from reid_sdk.gallery.codebook import Codebook

            Codebook.fit(session, entries)

    def nearest(
        self, session: Session, state: State, queries: np.ndarray, k: int, where: Filter | None
    ) -> list[np.ndarray]:
        self._catch_up(session, state)
        if where is None:
            return self._held.nearest(queries, k)
        if where.people is not None and reads.count_entries(session, where, k) < k:
            return self._only(session, where).nearest(queries, k)  # all that they have
        # A filter that most entries pass costs less to apply afterwards.
        found = self._held.nearest(queries, 2 * k)
        kept = reads.passing(session, np.concatenate(found).tolist(), where)
        found = [row[[entry in kept for entry in row.tolist()]][:k] for row in found]
        short = [at for at, row in enumerate(found) if len(row) < k]
        if short and 2 * k < state.entries:
            filtered = self._only(session, where).nearest(queries[short], k)
            for at, row in zip(short, filtered, strict=True):
                found[at] = row
        return found

    def _only(self, session: Session, where: Filter) -> Vectors:
        key = reads.conditions(session, where)
        if self._filtered is None or self._filtered[0] != key:
            ids = np.array(reads.entry_ids(session, where), np.int64)
            self._filtered = key, self._held.only(ids)
        return self._filtered[1]

    def _new_layout(self, session: Session) -> None:
        # Random, since a counter's next value could be one that was seen and then rolled back.
        session.run("UPDATE state SET layout = ?", secrets.randbits(62))
        session.run("DELETE FROM removals")
        self.clear()

    def _follow_layout(self, session: Session, state: State) -> None:
        if state.layout != self._layout or state.changes < self._changes:  # as after a restore
            self.clear()
            if session.run("SELECT 1 FROM codebook"):
                from reid_sdk.gallery.codebook import Codebook

                self._held = Codes(Codebook.read(session), state.entries)
            self._layout = state.layout

    def _catch_up(self, session: Session, state: State) -> None:
        self._follow_layout(session, state)
        if state.changes == self._changes:
            return
        self._layout, self._filtered = None, None  # an interrupted catch-up must start afresh
        query = "SELECT id, entry FROM removals WHERE id > ? ORDER BY id"
        if removals := session.run(query, self._last_removal):
            self._held.drop(np.array([entry for _, entry in removals]))
            self._last_removal = removals[-1][0]
        for ids, rows in reads.pages(session, self._held.table, self._held.dtype, self._last_entry):
            self._held.append(ids, rows)
            self._last_entry = int(ids[-1])
        self._layout, self._changes = state.layout, state.changes

"""A SQLite gallery's index, held in memory: exact while it is small, and by cells once it is large.

Before each search it catches up with the file, so every process sees every change at once.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.store import Session, State
from reid_sdk.matching.nearest import nearest

if TYPE_CHECKING:
    from reid_sdk.gallery.cells import Cells

INDEX_SCHEMA = """
CREATE TABLE cells (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE codes (entry INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE removals (id INTEGER PRIMARY KEY, entry INTEGER NOT NULL);
"""
EXACT_UP_TO = 50_000  # entries
EXACT_SUBSET = 20_000  # a filter that leaves this few of a large gallery is searched exactly
LONGEST_LOG = 100_000  # removals, after which every process reads the index afresh


class LocalIndex:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._layout: int | None = None
        self._changes, self._last_entry, self._last_removal = -1, 0, 0
        self._cells: Cells | None = None
        self._ids, self._buffer = np.empty(0, np.int64), np.empty((0, 0), np.float32)
        self._subset: tuple[object, np.ndarray, np.ndarray | None] | None = None

    def add(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None:
        state = reads.state(session)
        self._follow_layout(session, state)
        # Cells are fitted for 2 * sqrt(entries), and fitted again when entries have trebled.
        limit = 3 * (len(self._cells.centres) / 2) ** 2 if self._cells else EXACT_UP_TO
        if state.entries > limit:
            self.rebuild(session, vectors.shape[1])
        elif self._cells:
            self._cells.write_codes(session, ids, vectors)

    def remove(self, session: Session, ids: Sequence[int], *, erase: bool) -> None:
        self._follow_layout(session, reads.state(session))
        if cells := self._cells:
            codes = reads.blobs(session, "codes", "data", ids).values() if erase else ()
            session.run_many("DELETE FROM codes WHERE entry = ?", zip(ids))
            if erase and not cells.retire(session, codes):
                self.rebuild(session, cells.centres.shape[1])
        [(logged,)] = session.run("SELECT COALESCE(MAX(id), 0) FROM removals")
        if erase or logged + len(ids) > LONGEST_LOG:
            self._new_layout(session)
        else:
            session.insert("removals", "entry", zip(ids))

    def rebuild(self, session: Session, dimension: int) -> None:
        session.run("DELETE FROM cells")
        session.run("DELETE FROM codes")
        self._new_layout(session)
        if (entries := reads.state(session).entries) > EXACT_UP_TO:
            from reid_sdk.gallery.cells import Cells

            Cells.fit(session, entries)

    def nearest(
        self, session: Session, state: State, queries: np.ndarray, k: int, where: Filter | None
    ) -> list[np.ndarray]:
        self._catch_up(session, state)
        found = self._cells.nearest(queries, k if where is None else 4 * k) if self._cells else None
        if where is None:
            return found or list(self._ids[nearest(queries, self._vectors, k)])
        if found:  # a filter that most entries pass costs less to apply afterwards
            kept = reads.passing(session, np.concatenate(found).tolist(), where)
            found = [row[[entry in kept for entry in row.tolist()]][:k] for row in found]
        else:
            found = [np.empty(0, np.int64)] * len(queries)
        if short := [at for at, row in enumerate(found) if len(row) < k]:
            for at, row in zip(short, self._within(session, where, queries[short], k), strict=True):
                found[at] = row
        return found

    @property
    def _vectors(self) -> np.ndarray:
        return self._buffer[: len(self._ids)]

    def _within(
        self, session: Session, where: Filter, queries: np.ndarray, k: int
    ) -> list[np.ndarray]:
        key = reads.conditions(session, where)
        if self._subset is None or self._subset[0] != key:
            ids, vectors = np.array(reads.entry_ids(session, where), np.int64), None
            if not self._cells or not len(ids):
                vectors = self._vectors[np.searchsorted(self._ids, ids)]
            elif len(ids) <= EXACT_SUBSET:
                vectors = reads.vectors(session, ids.tolist())
            self._subset = key, ids, vectors
        _, ids, vectors = self._subset
        if vectors is None:
            assert self._cells
            return self._cells.nearest(queries, k, ids)
        return list(ids[nearest(queries, vectors, k)])

    def _new_layout(self, session: Session) -> None:
        # Random, since a counter's next value could be one that was seen and then rolled back.
        session.run("UPDATE state SET layout = ?", secrets.randbits(62))
        session.run("DELETE FROM removals")
        self.clear()

    def _follow_layout(self, session: Session, state: State) -> None:
        if state.layout != self._layout:
            self.clear()
            if session.run("SELECT 1 FROM cells LIMIT 1"):
                from reid_sdk.gallery.cells import Cells

                self._cells = Cells.read(session)
            self._layout = state.layout

    def _catch_up(self, session: Session, state: State) -> None:
        self._follow_layout(session, state)
        if state.changes == self._changes:
            return
        self._layout, self._subset = None, None  # an interrupted catch-up must start afresh
        query = "SELECT id, entry FROM removals WHERE id > ? ORDER BY id"
        if removals := session.run(query, self._last_removal):
            self._drop(np.array([entry for _, entry in removals]))
            self._last_removal = removals[-1][0]
        if self._cells:
            self._last_entry = self._cells.load(session, self._last_entry)
        else:
            for ids, vectors in reads.pages(session, "vectors", "<f4", self._last_entry):
                self._append(ids, vectors)
                self._last_entry = int(ids[-1])
        self._layout, self._changes = state.layout, state.changes

    def _drop(self, ids: np.ndarray) -> None:
        if self._cells:
            self._cells.drop(ids)
        else:
            kept = ~np.isin(self._ids, ids)
            self._ids, self._buffer = self._ids[kept], self._vectors[kept]

    def _append(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        held, needed = len(self._ids), len(self._ids) + len(ids)
        if needed > len(self._buffer):
            grown = np.empty((needed + needed // 2, vectors.shape[1]), np.float32)
            grown[:held] = self._vectors.reshape(held, vectors.shape[1])
            self._buffer = grown
        self._buffer[held:needed] = vectors
        self._ids = np.concatenate([self._ids, ids])

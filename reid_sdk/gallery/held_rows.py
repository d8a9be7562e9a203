"""A gallery's vectors, or their codes, held in memory and searched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from reid_sdk.matching.nearest import nearest, top

if TYPE_CHECKING:
    from reid_sdk.gallery.codebook import Codebook

UNSCANNED = 2_048  # rows added or dropped before the scanner is built again
# A short scan leaves time for a long shortlist, which it needs: its nearest are less distinct.
LONG_SHORTLIST, LONG_SCAN, SHORTLIST_A_MATCH = 1_024, 1_000_000, 8


class Vectors:
    """Searched exactly."""

    table, dtype = "vectors", "<f4"

    def __init__(self, expected: int = 0) -> None:
        self.ids = np.empty(0, np.int64)  # rising
        self._buffer, self._expected = np.empty((0, 0), self.dtype), expected

    @property
    def rows(self) -> np.ndarray:
        return self._buffer[: len(self.ids)]

    def append(self, ids: np.ndarray, rows: np.ndarray) -> None:
        held, needed = len(self.ids), len(self.ids) + len(ids)
        if needed > len(self._buffer):
            # Pages that are never written cost no memory, so spare room is free until it is used.
            grown = np.empty((max(needed, self._expected) * 3 // 2, rows.shape[1]), self.dtype)
            grown[:held] = self.rows.reshape(held, rows.shape[1])
            self._buffer = grown
        self._buffer[held:needed] = rows
        self.ids = np.concatenate([self.ids, ids])

    def drop(self, ids: np.ndarray) -> None:
        """Close the gaps in place, a run at a time, so that no second copy is made."""
        gone = np.flatnonzero(np.isin(self.ids, ids))
        kept = np.delete(np.arange(len(self.ids)), gone)
        for start in range(gone[0] if len(gone) else len(kept), len(kept), 2**14):
            part = kept[start : start + 2**14]
            self._buffer[start : start + len(part)] = self._buffer[part]
        self.ids = self.ids[kept]

    def only(self, ids: np.ndarray) -> Vectors:
        """A copy of these entries, all of which are held."""
        part = self._empty()
        part.ids, part._buffer = ids, self.rows[np.searchsorted(self.ids, ids)]
        return part

    def nearest(self, queries: np.ndarray, k: int) -> list[np.ndarray]:
        return list(self.ids[nearest(queries, self.rows, k)])

    def _empty(self) -> Vectors:
        return Vectors()


class Codes(Vectors):
    """Every coarse code is scanned, and a shortlist is ranked by its fine codes."""

    table, dtype = "codes", "i1"

    def __init__(self, codebook: Codebook, expected: int = 0) -> None:
        super().__init__(expected)
        self.codebook = codebook
        self._scanner: Any = None
        self._scanned, self._dropped = 0, np.empty(0, np.int64)

    def drop(self, ids: np.ndarray) -> None:
        self._dropped = np.union1d(self._dropped, ids)

    def nearest(self, queries: np.ndarray, k: int) -> list[np.ndarray]:
        if len(self.ids) - self._scanned + len(self._dropped) > UNSCANNED:
            super().drop(self._dropped)
            self._scanned, self._dropped = len(self.ids), self._dropped[:0]
            self._scanner = self.codebook.scanner(self.rows) if self._scanned else None
        recent = np.arange(self._scanned, len(self.ids))
        least = int(LONG_SHORTLIST * max(0, 1 - self._scanned / LONG_SCAN))
        size = min(self._scanned, least + SHORTLIST_A_MATCH * k + len(self._dropped))
        scanned = (
            self.codebook.scan(self._scanner, queries, size)
            if size
            else [recent[:0]] * len(queries)
        )
        found = []
        for query, shortlist in zip(queries, scanned, strict=True):
            places = np.concatenate([np.sort(shortlist), recent])
            if len(self._dropped):
                places = places[~np.isin(self.ids[places], self._dropped)]
            scores = self.codebook.scores(self.rows[places], query) if len(places) else places
            found.append(self.ids[places[top(scores, k)]])
        return found

    def _empty(self) -> Vectors:
        return Codes(self.codebook)

"""What a gallery asks of a database. `tests/reid_sdk/gallery` holds both stores to it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from reid_sdk.gallery.records import Filter

FORMAT = 1
# A column's name is in double quotes wherever either database reserves it.
SCHEMA = """
CREATE TABLE state (
    format INTEGER NOT NULL,
    space TEXT NOT NULL,
    entries BIGINT NOT NULL,
    changes BIGINT NOT NULL,     -- rises with every write
    layout BIGINT NOT NULL,      -- changes when an index held in memory must be read afresh
    scrub BIGINT NOT NULL        -- the change whose erased bytes may still be on disk, or 0
);
CREATE TABLE model (data {blob} NOT NULL);
CREATE TABLE people (id {serial}, name TEXT UNIQUE);
CREATE TABLE entries (
    id {serial},
    person BIGINT REFERENCES people (id),
    kind TEXT NOT NULL,
    camera TEXT,
    "time" DOUBLE PRECISION,
    source TEXT,
    "offset" DOUBLE PRECISION,
    x1 DOUBLE PRECISION, y1 DOUBLE PRECISION, x2 DOUBLE PRECISION, y2 DOUBLE PRECISION,
    added DOUBLE PRECISION NOT NULL,
    keep DOUBLE PRECISION        -- seconds after which any tracker may erase it
);
CREATE INDEX entries_by_person ON entries (person) WHERE person IS NOT NULL;
CREATE INDEX entries_by_source ON entries (source) WHERE source IS NOT NULL;
CREATE INDEX entries_by_time ON entries ("time") WHERE "time" IS NOT NULL;
CREATE INDEX entries_by_kind ON entries (kind, added);
CREATE INDEX entries_by_camera ON entries (camera, ({shuffle}), id) WHERE camera IS NOT NULL;
CREATE TABLE vectors (entry {of_entry}, data {blob} NOT NULL);
CREATE TABLE pictures (entry {of_entry}, thumbnail {blob}, crop {blob});
CREATE TABLE maps (entry {of_entry}, data {blob} NOT NULL);
CREATE TABLE sources (
    path TEXT PRIMARY KEY,
    size BIGINT NOT NULL,
    modified BIGINT NOT NULL,
    "position" DOUBLE PRECISION
);
"""
# A fixed shuffle of IDs (Fibonacci hashing). The first rows in its order are an even sample.
SHUFFLE = "(id * 40503) & 65535"


class State(NamedTuple):
    format: int
    space: str
    entries: int
    changes: int
    layout: int
    scrub: int


class Session(Protocol):
    """One transaction. Statements mark their parameters with `?`."""

    def run(self, statement: str, *values: object) -> list[Any]: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def insert(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None: ...

    def new_ids(self, table: str, count: int) -> list[int]:
        """Rising IDs that `table` has never used, for rows that this transaction inserts."""
        ...

    def last_id(self, table: str) -> int:
        """The highest ID that `table` has ever used, or 0."""
        ...

    def skip_ids(self, table: str, last: int) -> None:
        """Never give out an ID up to `last`, which is at least `last_id`."""
        ...

    def among(self, column: str, values: Collection[object]) -> tuple[str, object]:
        """A condition that `column` is one of any number of values, and its one parameter."""
        ...


class Index(Protocol):
    """Finds nearest entries. It derives from the `vectors` table, and a search changes no row."""

    def add(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None: ...

    def remove(self, session: Session, ids: Sequence[int], *, erase: bool) -> None:
        """Called once the entries are gone. With `erase`, nothing made from them may remain."""
        ...

    def rebuild(self, session: Session) -> None: ...

    def nearest(
        self, session: Session, state: State, queries: np.ndarray, k: int, where: Filter | None
    ) -> list[np.ndarray]:
        """For each query, the IDs of up to `k` entries, nearest first."""
        ...

    def clear(self) -> None:
        """Let go of whatever is held in memory."""
        ...


class Store(Protocol):
    location: str  # for messages, so without a password
    index: Index

    def transaction(self, *, write: bool) -> AbstractContextManager[Session]:
        """A consistent view. Writers take turns, and a write is on disk when the block ends."""
        ...

    def is_empty(self, session: Session) -> bool:
        """Whether there is no gallery here yet. Raises if there is something else."""
        ...

    def create(self, session: Session) -> None: ...

    def scrub(self) -> None:
        """Drop the bytes of deleted rows from the database's files."""
        ...

    def close(self) -> None: ...

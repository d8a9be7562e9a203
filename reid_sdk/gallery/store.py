"""What a gallery asks of a database. `tests/reid_sdk/gallery` holds both stores to it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from reid_sdk.gallery.records import Filter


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


# Called within a write: whether a claim is still held. If so, it stays so until the write ends.
type ClaimCheck = Callable[[Session], bool]
type Progress = Callable[[Sequence[str]], Iterable[str]]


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

    def migrate(self, session: Session, script: str, progress: Progress) -> None:
        """Run one of `schema.MIGRATIONS`, taking its statements through `progress`."""
        ...

    def claim(self, key: str) -> AbstractContextManager[ClaimCheck | None]:
        """None at once if another process has `key`, which is a digest. Death frees it."""
        ...

    def read_unmigrated(self, refusal: str) -> bool:
        """Go on reading format 1, and refuse each write with these words. False if it cannot."""
        ...

    def check_owner(self, session: Session) -> None:
        """Raise unless this connection may alter the tables."""
        ...

    def scrub(self) -> bool:
        """Drop the bytes of deleted rows from the database's files. False if it may not."""
        ...

    def close(self) -> None: ...

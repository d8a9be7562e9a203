"""A gallery in one SQLite file, or in memory.

It keeps SQLite's rollback journal and not a write-ahead log: between writes the one file is then
the whole gallery, and no second file holds erased pages.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.gallery.local_index import INDEX_SCHEMA, LocalIndex
from reid_sdk.gallery.locks import try_lock
from reid_sdk.gallery.schema import SCHEMA, statements
from reid_sdk.gallery.store import ClaimCheck, Index, Session

APPLICATION_ID = int.from_bytes(b"ReID", "big")
PATIENCE = 600  # seconds to wait for another process's write, which may be a whole re-index
TYPES = {
    "blob": "BLOB",
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "of_entry": "INTEGER PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE",
}
SETTINGS = (
    "page_size = 8192",
    "cache_size = -32768",
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = EXTRA",
)


class SqliteSession:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *values: object) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)

    def insert(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        marks = "?" + ", ?" * columns.count(",")
        self.run_many(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)

    def new_ids(self, table: str, count: int) -> list[int]:
        first = self.last_id(table) + 1
        return list(range(first, first + count))

    def last_id(self, table: str) -> int:
        query = "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = ?"
        return self.run(query, table)[0][0]

    def skip_ids(self, table: str, last: int) -> None:
        self.run("DELETE FROM sqlite_sequence WHERE name = ?", table)
        self.run("INSERT INTO sqlite_sequence VALUES (?, ?)", table, last)

    def among(self, column: str, values: Collection[object]) -> tuple[str, object]:
        return f"{column} IN (SELECT value FROM json_each(?))", json.dumps(list(values))


class SqliteStore:
    def __init__(self, path: Path | None) -> None:
        self.location = "the gallery in memory" if path is None else str(path)
        self.index: Index = LocalIndex()
        with self._reporting():
            self._path = path and path.resolve()
            if path is not None and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)  # SQLite gives its journal the same mode
            self._connection = sqlite3.connect(
                self._path or ":memory:",
                timeout=PATIENCE,
                isolation_level=None,
                check_same_thread=False,
            )
            for setting in SETTINGS:
                self._connection.execute(f"PRAGMA {setting}")
        self._session = SqliteSession(self._connection)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        with self._reporting(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._session

    def is_empty(self, session: Session) -> bool:
        if session.run("PRAGMA application_id") == [(APPLICATION_ID,)]:
            return False
        if session.run("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise GalleryError(f"{self.location}: another program's database, not a gallery")
        return True

    def create(self, session: Session) -> None:
        self.migrate(session, f"{SCHEMA}{INDEX_SCHEMA}PRAGMA application_id = {APPLICATION_ID};")

    def migrate(self, session: Session, script: str) -> None:
        for statement in statements(script, TYPES):
            session.run(statement)

    @contextmanager
    def claim(self, key: str) -> Iterator[ClaimCheck | None]:
        if self._path is None:
            yield lambda session: True
            return
        with ExitStack() as stack:
            with self._reporting():
                lock = self._path.with_name(f".{self._path.name[:40]}.claim-{key}")
                is_held = stack.enter_context(try_lock(lock))
            yield None if is_held is None else lambda session: is_held()

    def scrub(self) -> None:
        """`secure_delete` misses the copies that moving rows between pages leaves, so rewrite."""
        with self._reporting():
            self._connection.execute("VACUUM")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise GalleryError(f"{error.object!r} is not valid Unicode") from error
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self.location}: {error}") from error

"""A gallery in one SQLite file, or in memory.

It keeps SQLite's rollback journal and not a write-ahead log: between writes the one file is then
the whole gallery, and no second file holds erased pages.
"""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.gallery.local_index import INDEX_SCHEMA, LocalIndex
from reid_sdk.gallery.locks import try_lock
from reid_sdk.gallery.schema import SCHEMA, VIEWS_OF_1, statements
from reid_sdk.gallery.store import ClaimCheck, Index, Progress, Session
from reid_sdk.gallery.waiting import announced_wait

APPLICATION_ID = int.from_bytes(b"ReID", "big")
PATIENCE = 600  # seconds to wait for another process's write, which may be a whole re-index
TURN = 0.25  # seconds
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
    "temp_store = MEMORY",  # so that no page spills into the system's temporary folder
)

_TEMPORARY_FOLDER = threading.Lock()  # SQLite has one for the whole process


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
    """It follows its path: if another file takes that name, the next transaction is on that."""

    def __init__(self, path: Path | None) -> None:
        self.location = "the gallery in memory" if path is None else str(path)
        self.index: Index = LocalIndex()
        with self._reporting():
            self._path = path and path.absolute()
            if path is not None and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)  # SQLite gives its journal the same mode
            self._connect()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        with self._reporting():
            self._follow_path()
            if write and self._refusal:
                raise StoreError(self._refusal)
            with self._connection:
                self._patiently("BEGIN IMMEDIATE" if write else "BEGIN")
                self._patiently("PRAGMA schema_version")  # a reader locks at its first read
                # SQLite itself would read the missing end of a last page as zeros.
                if self._path and self._path.stat().st_size % self._page_size:
                    raise StoreError(f"{self.location}: cut off; restore it from a backup")
                yield SqliteSession(self._connection)
                self._patiently("COMMIT")

    def is_empty(self, session: Session) -> bool:
        if session.run("PRAGMA application_id") == [(APPLICATION_ID,)]:
            return False
        if session.run("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise GalleryError(f"{self.location}: another program's database, not a gallery")
        return True

    def create(self, session: Session) -> None:
        self.migrate(session, f"{SCHEMA}{INDEX_SCHEMA}PRAGMA application_id = {APPLICATION_ID};")

    def migrate(self, session: Session, script: str, progress: Progress = iter) -> None:
        for statement in progress(statements(script, TYPES)):
            session.run(statement)

    @contextmanager
    def claim(self, key: str) -> Iterator[ClaimCheck | None]:
        if self._path is None:
            yield lambda session: True
            return
        with ExitStack() as stack:
            with self._reporting():
                file = self._path.resolve()
                lock = file.with_name(f".{file.name[:40]}.claim-{key}")
                is_held = stack.enter_context(try_lock(lock))
            yield None if is_held is None else lambda session: is_held()

    def read_unmigrated(self, refusal: str) -> bool:
        with self.transaction(write=False) as session:
            self.migrate(session, VIEWS_OF_1)
        self._refusal = refusal
        return True

    def check_owner(self, session: Session) -> None:
        """Whoever can write the file can alter its tables."""

    def scrub(self) -> bool:
        """`secure_delete` misses the copies that moving rows between pages leaves, so rewrite.

        That goes through a nameless copy, which must be on the disk that the user has protected.
        """
        with self._reporting(), ExitStack() as settings:
            if self._path is not None:
                settings.enter_context(_TEMPORARY_FOLDER)
                folder = str(self._path.resolve().parent)
                settings.enter_context(self._setting("temp_store_directory", folder))
                settings.enter_context(self._setting("temp_store", "FILE"))
            self._patiently("VACUUM")
        return True

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        self._refusal = ""
        file = self._path and self._path.stat()
        self._connection = sqlite3.connect(
            self._path.resolve() if self._path else ":memory:",
            timeout=TURN,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            for setting in SETTINGS:
                self._patiently(f"PRAGMA {setting}")
            [(self._page_size,)] = self._patiently("PRAGMA page_size")
        except BaseException:
            self._connection.close()
            raise
        self._file = file

    def _follow_path(self) -> None:
        if self._path and not (self._file and os.path.samestat(self._file, self._path.stat())):
            self._connection.close()
            self.index.clear()
            self._file = None
            self._connect()

    def _patiently(self, statement: str) -> list[Any]:
        """SQLite's own waiting hears no signal, so it waits in short turns."""
        deadline, waiting = time.monotonic() + PATIENCE, False
        with ExitStack() as stack:
            while True:
                try:
                    return self._connection.execute(statement).fetchall()
                except sqlite3.OperationalError as error:
                    if "database is locked" not in str(error) or time.monotonic() > deadline:
                        raise
                if not waiting:
                    stack.enter_context(announced_wait(self.location))
                    waiting = True
                time.sleep(TURN / 100)  # SQLite returns at once where waiting could deadlock

    @contextmanager
    def _setting(self, name: str, value: str) -> Iterator[None]:
        def put(text: object) -> None:
            quoted = str(text).replace("'", "''")
            self._patiently(f"PRAGMA {name} = '{quoted}'")

        [(before,)] = self._patiently(f"PRAGMA {name}") or [("",)]
        put(value)
        try:
            yield
        finally:
            put(before)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise GalleryError(f"{error.object!r} is not valid Unicode") from error
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self.location}: {error}") from error

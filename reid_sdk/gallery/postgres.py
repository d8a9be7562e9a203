"""A gallery in PostgreSQL with pgvector, for several machines to share."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import Diagnostic, InsufficientPrivilege, InvalidSchemaName

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.gallery import postgres_roles
from reid_sdk.gallery.pgvector_index import OF_ENTRY, PgvectorIndex
from reid_sdk.gallery.schema import SCHEMA, statements
from reid_sdk.gallery.store import ClaimCheck, Index, Progress, Session
from reid_sdk.gallery.waiting import announced_wait

NAMESPACE = "reid"
WRITE_LOCK = int.from_bytes(b"ReID", "big")
# Without these, a server that has gone away holds a call for as long as the system's TCP allows.
TIMEOUTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
# Settings last one transaction, since a pooler lends the session to others between them.
SEARCH_PATH = f"SET LOCAL search_path = {NAMESPACE}, public, extensions"
LOCAL = f"{SEARCH_PATH}; SET LOCAL jit = off"
BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {LOCAL}"
# One lock puts writers in single file, so that IDs become visible in order.
BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {LOCAL};
SELECT pg_try_advisory_xact_lock({WRITE_LOCK})"""
# The server must not end a claim for being idle, and must notice when its machine has gone.
BEGIN_CLAIM = """BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES
    ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'),
    ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3')
) AS wanted (name, value) USING (name)"""
TYPES = {"blob": "BYTEA", "serial": "BIGSERIAL PRIMARY KEY", "of_entry": OF_ENTRY}
# The planner would keep samples of these, and keeps its last ones when a table is emptied.
PERSONAL = {
    "people": ["name"],
    "entries": ["source", "digest"],
    "sources": ["path", "fingerprint"],
    "appearances": ["path", "pooled", "views", "tracklets"],
    "drafts": ["target"],
    "vectors": ["data"],
    "maps": ["data"],
    "pictures": ["thumbnail", "crop"],
}


class PostgresSession:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *values: object) -> list[Any]:
        cursor = self._connection.execute(statement.replace("?", "%s"), values, binary=True)
        return cursor.fetchall() if cursor.description else []

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.cursor().executemany(statement.replace("?", "%s"), rows)

    def insert(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        if rows := list(rows):
            with self._connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def new_ids(self, table: str, count: int) -> list[int]:
        rows = self.run(f"SELECT nextval('{table}_id_seq') FROM generate_series(1, ?::int)", count)
        return sorted(row[0] for row in rows)

    def last_id(self, table: str) -> int:
        return self.run(f"SELECT last_value - (NOT is_called)::int FROM {table}_id_seq")[0][0]

    def skip_ids(self, table: str, last: int) -> None:
        if last:
            self.run(f"SELECT setval('{table}_id_seq', ?)", last)

    def among(self, column: str, values: Collection[object]) -> tuple[str, object]:
        return f"{column} = ANY(?)", list(values)


class PostgresStore:
    """Its tables are in a schema of their own. A lost connection is made again on the next call."""

    def __init__(self, url: str) -> None:
        self._settings: dict[str, Any] = TIMEOUTS | _parse(url)
        self.location = f"PostgreSQL database {self._settings.get('dbname', '')}".strip()
        self.index: Index = PgvectorIndex()
        with self._reporting():
            self._connection = self._connect()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        begin = BEGIN_WRITE if write else BEGIN_READ
        with self._reporting():
            try:
                try:
                    cursor = self._connection.execute(begin)
                except psycopg.OperationalError:  # nothing has been done, so trying again is safe
                    self._connection.close()
                    self._connection = self._connect()
                    cursor = self._connection.execute(begin)
                while cursor.nextset():
                    pass
                if write and cursor.fetchall() != [(True,)]:
                    with announced_wait(self.location):
                        self._connection.execute(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
                yield PostgresSession(self._connection)
                self._connection.commit()
            finally:
                if not self._connection.closed:
                    self._connection.rollback()

    def is_empty(self, session: Session) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'state'"
        if found := session.run(query, NAMESPACE):
            # Without its schema's name, a table that this role may not use would "not exist".
            session.run(f"SELECT 1 FROM {NAMESPACE}.state")
        return not found

    def create(self, session: Session) -> None:
        try:
            session.run("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            # IF NOT EXISTS would still ask for a right on the whole database.
            if not session.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", NAMESPACE):
                session.run(f"CREATE SCHEMA {NAMESPACE}")
            # Or the tables would go to the next schema on the path, if this one is closed to us.
            session.run(f"SET LOCAL search_path = {NAMESPACE}")
            self._define(session, SCHEMA)
            session.run(SEARCH_PATH)
        except (InsufficientPrivilege, InvalidSchemaName) as error:
            raise self._denied(error, postgres_roles.TO_CREATE) from error

    def migrate(self, session: Session, script: str, progress: Progress) -> None:
        self._define(session, script, progress)
        session.run("ANALYZE entries")  # the planner knows nothing yet of an index's expression

    def _define(self, session: Session, script: str, progress: Progress = iter) -> None:
        for statement in progress(statements(script, TYPES)):
            session.run(statement)
        for table in re.findall(r"CREATE TABLE (\w+)", script):
            postgres_roles.share_like_entries(session, table)
        for table, columns in PERSONAL.items():
            for column in columns:
                session.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")

    @contextmanager
    def claim(self, key: str) -> Iterator[ClaimCheck | None]:
        """A lock of an idle transaction, on a connection of its own.

        A pooler keeps a transaction whole, and one that has touched no table holds up no vacuum.
        The holder's writes take a second lock, so that nobody takes over in the middle of one.
        """
        held, writing = int(key[:15], 16), int(key[15:30], 16)

        def is_held(session: Session) -> bool:
            session.run(f"SELECT pg_advisory_xact_lock({writing})")
            with suppress(psycopg.Error):
                return bool(connection.execute("SELECT 1"))
            return False

        def takes(lock: int) -> bool:
            return connection.execute(f"SELECT pg_try_advisory_xact_lock({lock})").fetchall()[0][0]

        with self._reporting():
            connection = self._connect()
        with closing(connection):
            with self._reporting():
                connection.execute(BEGIN_CLAIM)
                mine = takes(held)
                with connection.transaction(force_rollback=True):  # a savepoint, which frees it
                    mine = mine and takes(writing)
                if not mine:
                    connection.rollback()
            try:
                yield is_held if mine else None
            finally:
                with suppress(psycopg.Error):  # closing alone would free it a moment later
                    connection.rollback()

    def read_unmigrated(self, refusal: str) -> bool:
        return False

    def check_owner(self, session: Session) -> None:
        if not postgres_roles.owns_tables(session):
            raise StoreError(f"{self.location}: this needs the role that owns its tables")

    def scrub(self) -> bool:
        """Frees the rows and their nodes in the graph."""
        tables = ", ".join(f"{NAMESPACE}.{table}" for table in [*PERSONAL, "codes"])
        severities = []

        def note(notice: Diagnostic) -> None:  # a table that is not ours is skipped, with a warning
            severities.append(notice.severity_nonlocalized)

        self._connection.add_notice_handler(note)
        try:
            with self._reporting():
                self._connection.execute(f"VACUUM (INDEX_CLEANUP ON) {tables}")
        finally:
            self._connection.remove_notice_handler(note)
        return "WARNING" not in severities

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> psycopg.Connection:
        return psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)

    def _denied(self, error: psycopg.Error, cure: str) -> StoreError:
        role = sql.Identifier(self._connection.info.user).as_string()
        return StoreError(
            f"{self.location}: {str(error).splitlines()[0]}. An administrator can allow it with: "
            + cure.replace("ROLE", role)
        )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise GalleryError(f"{error.object!r} is not valid Unicode") from error
        except InsufficientPrivilege as error:
            raise self._denied(error, postgres_roles.TO_USE) from error
        except psycopg.Error as error:  # the detail after the first line can quote a row
            raise StoreError(f"{self.location}: {str(error).splitlines()[0]}") from error


def _parse(url: str) -> dict[str, Any]:
    """The library's messages quote the URL, or a part of a password that it took for a host."""
    with suppress(psycopg.Error):
        settings = conninfo_to_dict(url)
        ports = str(settings.get("port", 0)).replace(",", "")
        if ports.isdigit() and "@" not in f"{settings.get('host')}{settings.get('dbname')}":
            return settings
    raise GalleryError("not a valid postgresql:// URL; percent-encode the password")

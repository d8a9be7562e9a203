"""A gallery in PostgreSQL with pgvector, for several machines to share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import psycopg
from psycopg.conninfo import conninfo_to_dict

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.gallery import reads
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.schema import SCHEMA, statements
from reid_sdk.gallery.store import ClaimCheck, Index, Session, State
from reid_sdk.model import ModelFile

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
LOCAL = f"SET LOCAL search_path = {NAMESPACE}, public, extensions; SET LOCAL jit = off"
BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {LOCAL}"
# One lock puts writers in single file, so that IDs become visible in order.
BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {LOCAL};
SELECT pg_advisory_xact_lock({WRITE_LOCK})"""
# The server must not end a claim for being idle, and must notice when its machine has gone.
BEGIN_CLAIM = """BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES
    ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'),
    ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3')
) AS wanted (name, value) USING (name)"""
OF_ENTRY = "BIGINT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE"
TYPES = {"blob": "BYTEA", "serial": "BIGSERIAL PRIMARY KEY", "of_entry": OF_ENTRY}
# The planner would keep samples of these, and keeps its last ones when a table is emptied.
PERSONAL = {
    "people": ["name"],
    "entries": ["source", "digest"],
    "sources": ["path", "fingerprint"],
    "appearances": ["path", "pooled"],
    "vectors": ["data"],
    "maps": ["data"],
    "pictures": ["thumbnail", "crop"],
}
EXACT_UP_TO = 5_000  # entries, in the gallery or past a filter
WIDEST_INDEXED, WIDEST_SEARCH = 4_000, 1_000  # pgvector's limits on dimension and on ef_search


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


class PgvectorIndex:
    """Half-precision codes, under an HNSW graph once there are many. It holds nothing in memory."""

    def add(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None:
        session.insert("codes", "entry, code", zip(ids, map(_literal, vectors), strict=True))
        self._link(session, vectors.shape[1])

    def remove(self, session: Session, ids: Sequence[int], *, erase: bool) -> None:
        """Codes go with their entries, and `scrub` takes them out of the graph."""

    def rebuild(self, session: Session) -> None:
        dimension = ModelFile.parse(reads.model_bytes(session), "the gallery").manifest.dimension
        session.run("DROP TABLE IF EXISTS codes")
        session.run(f"CREATE TABLE codes (entry {OF_ENTRY}, code halfvec({dimension}) NOT NULL)")
        session.run("ALTER TABLE codes ALTER code SET STATISTICS 0")
        for ids, vectors in reads.pages(session, "vectors", "<f4"):
            session.insert(
                "codes", "entry, code", zip(ids.tolist(), map(_literal, vectors), strict=True)
            )
        self._link(session, dimension)

    def nearest(
        self, session: Session, state: State, queries: np.ndarray, k: int, where: Filter | None
    ) -> list[np.ndarray]:
        text, values = reads.conditions(session, where)
        rows = "codes" if where is None else f"codes JOIN entries e ON e.id = entry WHERE {text}"
        many = state.entries > EXACT_UP_TO and k <= WIDEST_SEARCH
        if many and where is not None:
            query = f"SELECT COUNT(*) FROM (SELECT 1 FROM entries e WHERE {text} LIMIT ?) AS few"
            many = session.run(query, *values, EXACT_UP_TO + 1)[0][0] > EXACT_UP_TO
        if many:
            session.run(
                "SELECT set_config('hnsw.ef_search', ?, true), "
                "set_config('hnsw.iterative_scan', 'relaxed_order', true)",
                str(min(max(100, 2 * k), WIDEST_SEARCH)),
            )
        by_graph = f"SELECT entry FROM {rows} ORDER BY code <#> ?::halfvec LIMIT {k}"
        exactly = f"SELECT entry FROM {rows} ORDER BY (code <#> ?::halfvec) + 0, entry LIMIT {k}"
        found = []
        for literal in map(_literal, queries):
            ids = session.run(by_graph, *values, literal) if many else []
            if len(ids) < k:  # the graph's walk gives up after a fixed number of steps
                ids = session.run(exactly, *values, literal)
            found.append(np.array([row[0] for row in ids], np.int64))
        return found

    def clear(self) -> None:
        pass

    def _link(self, session: Session, dimension: int) -> None:
        wanted = reads.state(session).entries > EXACT_UP_TO and dimension <= WIDEST_INDEXED
        if wanted and session.run("SELECT to_regclass('codes_graph') IS NULL")[0][0]:
            session.run("SET LOCAL maintenance_work_mem = '512MB'")
            session.run("CREATE INDEX codes_graph ON codes USING hnsw (code halfvec_ip_ops)")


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
                self._connection.execute(begin, prepare=False)
            except psycopg.OperationalError:  # nothing has been done yet, so trying again is safe
                self._connection.close()
                self._connection = self._connect()
                self._connection.execute(begin, prepare=False)
            try:
                yield PostgresSession(self._connection)
                self._connection.commit()
            finally:
                if not self._connection.closed:
                    self._connection.rollback()

    def is_empty(self, session: Session) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'state'"
        return not session.run(query, NAMESPACE)

    def create(self, session: Session) -> None:
        session.run("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        session.run(f"CREATE SCHEMA IF NOT EXISTS {NAMESPACE}")
        self.migrate(session, SCHEMA)

    def migrate(self, session: Session, script: str) -> None:
        for statement in statements(script, TYPES):
            session.run(statement)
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

    def scrub(self) -> None:
        """Frees the rows and their nodes in the graph."""
        tables = ", ".join(f"{NAMESPACE}.{table}" for table in [*PERSONAL, "codes"])
        with self._reporting():
            self._connection.execute(f"VACUUM (INDEX_CLEANUP ON) {tables}")

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> psycopg.Connection:
        return psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise GalleryError(f"{error.object!r} is not valid Unicode") from error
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


def _literal(vector: np.ndarray) -> str:
    return f"[{','.join(['%.5f'] * len(vector)) % tuple(vector.tolist())}]"

"""A PostgreSQL gallery's index."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from reid_sdk.gallery import postgres_roles, reads
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.store import Session, State
from reid_sdk.model import ModelFile

OF_ENTRY = "BIGINT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE"
EXACT_UP_TO = 5_000  # entries, in the gallery or past a filter
WIDEST_INDEXED, WIDEST_SEARCH = 4_000, 1_000  # pgvector's limits on dimension and on ef_search
GRAPH = "CREATE INDEX codes_graph ON reid.codes USING hnsw (code halfvec_ip_ops)"

log = logging.getLogger(__name__)


class PgvectorIndex:
    """Half-precision codes, under an HNSW graph once there are many. It holds nothing in memory."""

    _warned = False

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
        postgres_roles.share_like_entries(session, "codes")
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
            if postgres_roles.owns_tables(session):
                session.run("SET LOCAL maintenance_work_mem = '512MB'")
                session.run(GRAPH)
            elif not self._warned:
                log.warning("Searches read every entry until the tables' owner runs: %s", GRAPH)
                self._warned = True


def _literal(vector: np.ndarray) -> str:
    return f"[{','.join(['%.5f'] * len(vector)) % tuple(vector.tolist())}]"

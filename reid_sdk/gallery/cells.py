"""The index of a large SQLite gallery: 8-bit codes, grouped into cells around k-means centres.

Centres and codes are rows of the gallery's file, so they commit and are erased with the entries.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import faiss
import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.store import SHUFFLE, Session

SAMPLE_PER_CELL = 48
SPREADS = 4.5  # a code spans this many standard deviations of a unit vector's values, each way
CELL_BYTES = 4
NEAR_CELLS = 4  # those that a vector may have pulled on while k-means ran
LEAST_IN_USE = 0.8  # share of the cells


class Cells:
    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres
        count, dimension = centres.shape
        self._finder = faiss.IndexFlatIP(dimension)
        self._finder.add(centres)
        self._index = faiss.IndexIVFScalarQuantizer(
            self._finder,
            dimension,
            count,
            faiss.ScalarQuantizer.QT_8bit_uniform,
            faiss.METRIC_INNER_PRODUCT,
            False,  # a code holds the vector itself, and not its offset from a centre
        )
        self._limit = min(1.0, SPREADS / math.sqrt(dimension))
        self._index.train(
            np.outer([-self._limit, self._limit], np.ones(dimension)).astype(np.float32)
        )

    @classmethod
    def read(cls, session: Session) -> Cells | None:
        rows = session.run("SELECT data FROM cells ORDER BY id")
        centres = [np.frombuffer(row[0], "<f4") for row in rows]
        return cls(np.array(centres)) if rows else None

    @classmethod
    def fit(cls, session: Session, entries: int) -> Cells:
        """Replace the stored centres and codes."""
        count = max(1, round(2 * math.sqrt(entries)))
        rows = session.run(
            f"SELECT id FROM entries ORDER BY {SHUFFLE} LIMIT ?", SAMPLE_PER_CELL * count
        )
        sample = reads.vectors(session, [row[0] for row in rows])
        kmeans = faiss.Kmeans(
            sample.shape[1], count, niter=8, spherical=True, min_points_per_centroid=1
        )
        kmeans.train(sample)
        cells = cls(kmeans.centroids)
        session.insert("cells", "id, data", enumerate(map(np.ndarray.tobytes, cells.centres)))
        for ids, vectors in reads.pages(session, "vectors", "<f4"):
            cells.write_codes(session, ids.tolist(), vectors)
        return cells

    def write_codes(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None:
        """A stored code is its cell's number, a little-endian uint32, then a byte a value."""
        cells = self._finder.assign(vectors, 1).astype("<u4")
        codes = np.hstack([cells.view(np.uint8), self._index.sq.compute_codes(vectors)])
        session.insert(
            "codes", "entry, data", zip(ids, map(np.ndarray.tobytes, codes), strict=True)
        )

    def retire(self, session: Session, erased: Iterable[bytes]) -> bool:
        """Dissolve the cells around these codes. False if too few would remain: fit afresh.

        Moving a centre is not enough, since its other members were chosen for being near it.
        """
        codes = np.array([np.frombuffer(code, np.uint8)[CELL_BYTES:] for code in erased])
        near = self._finder.assign(self._index.sq.decode(codes), NEAR_CELLS)
        numbers = np.unique(near[near >= 0]).tolist()
        centres = self.centres.copy()
        centres[numbers] = 0
        if centres.any(axis=1).mean() < LEAST_IN_USE:
            return False
        session.run_many(
            "UPDATE cells SET data = ? WHERE id = ?", [(centres[n].tobytes(), n) for n in numbers]
        )
        cells = [number.to_bytes(CELL_BYTES, "little").hex().upper() for number in numbers]
        text, value = session.among(f"hex(substr(data, 1, {CELL_BYTES}))", cells)
        rows = session.run(f"SELECT entry FROM codes WHERE {text}", value)
        remaining = Cells(centres)
        for start in range(0, len(rows), reads.PAGE):
            ids = [row[0] for row in rows[start : start + reads.PAGE]]
            session.run_many("DELETE FROM codes WHERE entry = ?", zip(ids))
            remaining.write_codes(session, ids, reads.vectors(session, ids))
        return True

    def load(self, session: Session, after: int) -> int:
        """Read the codes of entries above `after` into memory, and return the last one's ID."""
        width = self._index.coarse_code_size()  # faiss spends as few bytes on a cell as it can
        for ids, codes in reads.pages(session, "codes", "u1", after):
            self._index.add_sa_codes(np.hstack([codes[:, :width], codes[:, CELL_BYTES:]]), ids)
            after = int(ids[-1])
        return after

    def drop(self, ids: np.ndarray) -> None:
        self._index.remove_ids(faiss.IDSelectorBatch(ids))

    def nearest(
        self, queries: np.ndarray, k: int, among: np.ndarray | None = None
    ) -> list[np.ndarray]:
        share = 1.0 if among is None else len(among) / self._index.ntotal
        probes = max(24 + len(self.centres) / 64, 4 * k * len(self.centres) / self._index.ntotal)
        selector = None if among is None else faiss.IDSelectorBatch(among)
        settings = faiss.SearchParametersIVF(nprobe=math.ceil(probes / share), sel=selector)
        return [row[row >= 0] for row in self._index.search(queries, k, params=settings)[1]]

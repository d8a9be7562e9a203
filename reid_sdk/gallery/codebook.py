"""Short codes for a large SQLite gallery: half a bit a value to scan, and a byte a value to rank.

Codebook and codes are rows of the gallery's file, so they commit and are erased with the entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.schema import SHUFFLE
from reid_sdk.gallery.store import Session

SAMPLE = 2_048  # entries that a codebook is fitted on
FEWEST_PARTS, VALUES_A_PART, BITS_A_PART = 32, 8, 4


@dataclass(frozen=True)
class Codebook:
    """A code is the coarse part (product quantisation), and then the fine part."""

    centres: np.ndarray  # (parts, 16, values a part)
    mean: np.ndarray  # (D,)
    step: np.ndarray  # (D,) a value is mean + step * its signed byte
    entries: int  # in the gallery when it was fitted

    @classmethod
    def read(cls, session: Session) -> Codebook:
        [(entries, parts, *blobs)] = session.run("SELECT * FROM codebook")
        centres, mean, step = (np.frombuffer(blob, "<f4") for blob in blobs)
        return cls(centres.reshape(parts, 2**BITS_A_PART, -1), mean, step, entries)

    @classmethod
    def fit(cls, session: Session, entries: int) -> None:
        """Store a codebook, the IDs that shaped it, and every entry's code."""
        rows = session.run(f"SELECT id FROM entries ORDER BY {SHUFFLE} LIMIT {SAMPLE}")
        sample = reads.vectors(session, [row[0] for row in rows])
        mean = sample.mean(axis=0)
        step = np.maximum(1.25 * np.abs(sample - mean).max(axis=0), 1e-3) / 127
        parts = max(FEWEST_PARTS, 2 * (sample.shape[1] // (2 * VALUES_A_PART)))
        width = -(-sample.shape[1] // parts)
        quantiser = faiss.ProductQuantizer(parts * width, parts, BITS_A_PART)
        quantiser.cp.min_points_per_centroid = 1
        quantiser.train(_pad(sample - mean, quantiser.d))
        arrays = faiss.vector_to_array(quantiser.centroids), mean, step
        blobs = (array.astype("<f4").tobytes() for array in arrays)
        session.run("INSERT INTO codebook VALUES (?, ?, ?, ?, ?)", entries, parts, *blobs)
        session.insert("codebook_sample", "entry", rows)
        codebook = cls.read(session)
        for ids, vectors in reads.pages(session, "vectors", "<f4"):
            codebook.write_codes(session, ids.tolist(), vectors)

    @property
    def coarse_bytes(self) -> int:
        return len(self.centres) * BITS_A_PART // 8

    def write_codes(self, session: Session, ids: Sequence[int], vectors: np.ndarray) -> None:
        centred = vectors - self.mean
        coarse = self._quantiser.compute_codes(_pad(centred, self._quantiser.d))
        fine = (centred / self.step).round().clip(-127, 127).astype(np.int8)
        codes = map(np.ndarray.tobytes, np.hstack([coarse.view(np.int8), fine]))
        session.insert("codes", "entry, data", zip(ids, codes, strict=True))

    def scanner(self, codes: np.ndarray) -> faiss.Index:
        """An index over the coarse part of `codes`, which `scan` searches."""
        plain = faiss.IndexPQ(
            self._quantiser.d, len(self.centres), BITS_A_PART, faiss.METRIC_INNER_PRODUCT
        )
        plain.pq, plain.is_trained = self._quantiser, True
        plain.add_sa_codes(np.ascontiguousarray(codes[:, : self.coarse_bytes]).view(np.uint8))
        return faiss.IndexPQFastScan(plain)  # type: ignore[arg-type]  # its stub lacks this form

    def scan(self, scanner: faiss.Index, queries: np.ndarray, k: int) -> list[np.ndarray]:
        return [row[row >= 0] for row in scanner.search(_pad(queries, scanner.d), k)[1]]

    def scores(self, codes: np.ndarray, query: np.ndarray) -> np.ndarray:
        """The inner products, less a constant."""
        return codes[:, self.coarse_bytes :].astype(np.float32) @ (self.step * query)

    @cached_property
    def _quantiser(self) -> faiss.ProductQuantizer:
        parts, _, width = self.centres.shape
        quantiser = faiss.ProductQuantizer(parts * width, parts, BITS_A_PART)
        faiss.copy_array_to_vector(self.centres.ravel(), quantiser.centroids)
        return quantiser


def _pad(rows: np.ndarray, width: int) -> np.ndarray:
    return rows if rows.shape[1] == width else np.pad(rows, ((0, 0), (0, width - rows.shape[1])))

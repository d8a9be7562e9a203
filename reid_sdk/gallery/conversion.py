"""The statements that move a gallery to another model. The vectors come from `reembedding`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reid_sdk.gallery import checks, writes
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.store import Index, Session
from reid_sdk.model import ModelFile


class Embedding(NamedTuple):
    vector: np.ndarray
    feature_map: np.ndarray | None
    crops: int = 1
    agreement: float = 1.0
    views: np.ndarray | None = None


def without_crops(session: Session) -> dict[str | None, int]:
    """By source, how many entries kept no crop."""
    query = """SELECT source, COUNT(*) FROM entries LEFT JOIN pictures ON entry = id
    WHERE crop IS NULL GROUP BY source"""
    return dict(session.run(query))


def without_pooled(session: Session) -> int:
    """How many indexed appearances do not list their crops, as none of format 1 does."""
    query = """SELECT COUNT(*) FROM entries LEFT JOIN appearances ON entry = id
    WHERE kind = 'indexed' AND "offset" IS NOT NULL AND pooled IS NULL"""
    return session.run(query)[0][0]


def replace_embeddings(session: Session, model: ModelFile, new: Mapping[int, Embedding]) -> None:
    text, value = session.among("entry", new)
    for table in ("vectors", "maps"):
        session.run(f"DELETE FROM {table} WHERE {text}", value)
    size = model.manifest.dimension
    vectors = checks.unit_rows([one.vector for one in new.values()], size)
    maps = [one.feature_map for one in new.values()]
    writes.store_features(session, model.manifest, list(new), vectors, maps)
    session.run_many(
        """UPDATE entries SET crops = ?, agreement = ?
        WHERE id = ? AND (crops > 1 OR agreement IS NOT NULL)""",
        [(one.crops, one.agreement, entry) for entry, one in new.items()],
    )
    session.run_many(
        "UPDATE appearances SET views = ? WHERE entry = ?",
        [(checks.packed_rows(one.views, size, "views", "<f2"), at) for at, one in new.items()],
    )


def keep_digests(session: Session, crops: Mapping[int, np.ndarray]) -> None:
    """For entries of format 1. Only their equal vectors show copies, which a new size would end."""
    statement = 'UPDATE entries SET digest = ? WHERE id = ? AND digest IS NULL AND "offset" IS NULL'
    session.run_many(statement, [(digest(crop), entry) for entry, crop in crops.items()])


def adopt_model(session: Session, index: Index, model: ModelFile) -> None:
    """Once every entry has its vector by `model`."""
    session.run("UPDATE state SET space = ?", model.manifest.space)
    session.run("UPDATE appearances SET tracklets = NULL WHERE tracklets IS NOT NULL")
    writes.keep_model(session, model.data)
    index.rebuild(session)
    writes.request_scrub(session)

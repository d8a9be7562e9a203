"""Moving a gallery to another model, in one transaction that keeps every ID."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid_sdk.embedder import Embedder
from reid_sdk.errors import GalleryError
from reid_sdk.extras import needs_extra
from reid_sdk.gallery import Entry, reads, writes
from reid_sdk.gallery.connection import Connection, Location
from reid_sdk.gallery.store import Session
from reid_sdk.images import Image
from reid_sdk.indexing import describe
from reid_sdk.model import ModelFile

ENTRIES_AT_ONCE = 512
SAME_PICTURE = 0.98  # the least cosine, by the old model, between a file now and when it was added


class Reembedded(NamedTuple):
    kept: int
    dropped: int


def reembed(
    gallery: Location,
    model: str | os.PathLike[str],
    *,
    drop_missing: bool = False,
    device: str = "auto",
    progress: Callable[[int], object] = lambda entries: None,
) -> Reembedded:
    """Embed every entry again, from its kept crop or its source file.

    If any has neither, nothing changes unless `drop_missing`. Whoever has the gallery open on the
    old model gets an error from then on.
    """
    new = ModelFile.load(model)
    with (
        closing(Connection(gallery, None, create=False)) as connection,
        closing(Embedder(connection.model, device)) as before,
        closing(Embedder(new, device)) as after,
    ):
        with connection.writing() as session:
            if not drop_missing:
                _refuse(_count_missing(session))
            missing = []
            for page in _pages(session):
                pictures = _pictures(session, page, before)
                _replace(session, pictures, after)
                missing += [entry.entry for entry in page if entry.entry not in pictures]
                progress(len(page))
            if not drop_missing:
                _refuse(len(missing))
            index = connection.store.index
            writes.remove_entries(session, index, missing, erase=False)
            session.run("UPDATE state SET space = ?", new.manifest.space)
            writes.keep_model(session, new.data)
            index.rebuild(session)
            writes.request_scrub(session)
            result = Reembedded(reads.state(session).entries, len(missing))
        connection.model = new
        connection.finish_erasing()
    return result


def _refuse(missing: int) -> None:
    if missing:
        raise GalleryError(
            f"{missing} entries have no kept crop, and their source file is gone or has changed. "
            "Nothing was changed: restore the files, or drop those entries with --drop-missing"
        )


def _count_missing(session: Session) -> int:
    """A quick count, before any work. Files that have changed show up only later."""
    query = """SELECT source, COUNT(*) FROM entries LEFT JOIN pictures ON entry = id
    WHERE crop IS NULL GROUP BY source"""
    return sum(
        count for source, count in session.run(query) if not source or not Path(source).exists()
    )


def _pages(session: Session) -> Iterator[list[Entry]]:
    after = 0
    while page := reads.entries(session, None, after, ENTRIES_AT_ONCE):
        yield page
        after = page[-1].entry


def _pictures(session: Session, page: list[Entry], before: Embedder) -> dict[int, Image]:
    """A path may hold another picture by now, so it counts only if it still embeds as it did."""
    pictures: dict[int, Image] = {
        **reads.blobs(session, "pictures", "crop", [e.entry for e in page])
    }
    rest = [entry for entry in page if entry.entry not in pictures]
    pictures.update(_from_recordings(session, [e for e in rest if e.offset is not None]))
    files = {e.entry: e.source for e in rest if e.source and e.offset is None}
    ids = list(files)
    for batch in before.batches(list(files.values()), keep_going=True):
        own = ids[batch.rows]
        cosines = np.einsum("ij,ij->i", batch.vectors, reads.vectors(session, own))
        for at, entry in enumerate(own):
            if at not in batch.failures and cosines[at] >= SAME_PICTURE:
                pictures[entry] = files[entry]
    return pictures


def _from_recordings(session: Session, entries: list[Entry]) -> Iterator[tuple[int, np.ndarray]]:
    """Their vectors pool many frames, so only a file's size and date show that it is the same."""
    held = reads.sources(session, {entry.source for entry in entries if entry.source})
    same = {p for p, was in held.items() if Path(p).exists() and describe(Path(p))[:3] == was[:3]}
    if same:
        with needs_extra("video"):
            from reid_sdk.video.recut import recut
        yield from recut([entry for entry in entries if entry.source in same])


def _replace(session: Session, pictures: dict[int, Image], after: Embedder) -> None:
    text, value = session.among("entry", pictures)
    for table in ("vectors", "maps"):
        session.run(f"DELETE FROM {table} WHERE {text}", value)
    ids = list(pictures)
    for batch in after.batches(list(pictures.values())):
        own = ids[batch.rows]
        maps = [batch.feature_map(at) for at in range(len(own))]
        writes.store_features(session, after.model.manifest, own, batch.vectors, maps)

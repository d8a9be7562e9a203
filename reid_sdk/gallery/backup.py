"""Copying a whole gallery, IDs included, between any two stores."""

from __future__ import annotations

from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from reid_sdk.errors import GalleryError
from reid_sdk.gallery import reads, writes
from reid_sdk.gallery.connection import Connection, Location, is_url
from reid_sdk.gallery.drafts import drafting

ROWS_AT_ONCE = 2_048
# In an order that meets their references. The first column is the key.
TABLES = {
    "people": "id, name",
    "entries": writes.COLUMNS,
    "vectors": "entry, data",
    "pictures": "entry, thumbnail, crop",
    "maps": "entry, data",
    "appearances": "entry, path, pooled, views, tracklets",
    "sources": f"{reads.SOURCE}, camera, start",
}


def back_up(source: Connection, target: Location) -> None:
    """The copy shows one moment, and appears whole or not at all."""
    with (
        _drafted(source, target) as location,
        closing(Connection(location, source.model, create=True)) as copy,
        source.reading() as (old, state),
        copy.writing() as new,
    ):
        if new.last_id("entries") or new.last_id("people"):
            raise GalleryError(f"{copy.store.location} is in use: back up into a new database")
        for table, columns in TABLES.items():
            key = columns.split(",")[0]
            query = f"SELECT {columns} FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT ?"
            after = "" if key == "path" else 0
            while rows := old.run(query, after, ROWS_AT_ONCE):
                new.insert(table, columns, rows)
                after = rows[-1][0]
        for table in ("people", "entries"):
            new.skip_ids(table, old.last_id(table))
        writes.keep_model(new, reads.model_bytes(old))
        new.run("UPDATE state SET entries = ?", state.entries)
        copy.store.index.rebuild(new)


def _drafted(source: Connection, target: Location) -> AbstractContextManager[Location]:
    """A file is written under another name first. A database has its transaction."""
    if target is None or is_url(target):
        return nullcontext(target)
    if (path := Path(target).expanduser()).exists():
        raise GalleryError(f"{target} exists: back up to a new name")
    return drafting(source, path)

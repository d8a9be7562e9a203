"""Export and import, as JSON Lines: a header, and then one entry a line."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from reid_sdk.errors import GalleryError, summarise
from reid_sdk.gallery import reads, sources, writes
from reid_sdk.gallery.connection import Connection
from reid_sdk.gallery.drafts import drafting
from reid_sdk.gallery.records import Box, Entry, Filter, Kind, NewEntry, Source
from reid_sdk.gallery.store import Session
from reid_sdk.io.labels import tidy
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Manifest

ENTRIES_AT_ONCE = 1_024
LONGEST_HEADER, LONGEST_LINE = 2**31, 2**25  # bytes
PARTLY_HELD = "part of an export"  # settings that no run has, so that any indexes the file afresh

log = logging.getLogger(__name__)


class Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)


class Header(Record):
    reid_sdk_export: Literal[1, 2]
    entries: int
    model: bytes


class Line(Record):
    person: int | None = None
    name: str | None = None
    kind: Kind
    camera: str | None = None
    time: AwareDatetime | None = None
    source: str | None = None
    offset: float | None = None
    box: Box | None = None
    added: AwareDatetime
    keep: float | None = None
    first: float | None = None
    last: float | None = None
    crops: int = 1
    quality: float | None = None
    agreement: float | None = None
    path: list[tuple[float, float, float, float, float]] | None = None
    pooled: list[tuple[float, float, float, float, float, float]] | None = None
    digest: str | None = None
    file: Source | None = None
    vector: bytes  # little-endian float32
    feature_map: bytes | None = None  # little-endian float16
    views: bytes | None = None  # the same
    thumbnail: bytes | None = None
    crop: bytes | None = None


BLOBS = {
    "vector": ("vectors", "data"),
    "feature_map": ("maps", "data"),
    "views": ("appearances", "views"),
    "thumbnail": ("pictures", "thumbnail"),
    "crop": ("pictures", "crop"),
}


def export_entries(connection: Connection, path: Path, where: Filter | None) -> int:
    if path.exists():
        raise GalleryError(f"{path} exists: export to a new name")
    with drafting(connection, path) as draft, connection.reading() as (session, _):
        ids = reads.entry_ids(session, where)
        header = Header(reid_sdk_export=2, entries=len(ids), model=reads.model_bytes(session))
        partial = _partly_exported(session, ids)
        with draft.open("w", encoding="utf-8") as file:
            print(header.model_dump_json(), file=file)
            for start in range(0, len(ids), ENTRIES_AT_ONCE):
                for line in _lines(session, ids[start : start + ENTRIES_AT_ONCE], partial):
                    print(line.model_dump_json(exclude_none=True), file=file)
    return len(ids)


def _partly_exported(session: Session, ids: list[int]) -> set[str]:
    text, value = session.among("id", ids)
    query = f"SELECT DISTINCT source FROM entries WHERE kind = 'indexed' AND NOT ({text})"
    return {row[0] for row in session.run(query, value)}


def _lines(session: Session, ids: list[int], partial: set[str]) -> Iterator[Line]:
    rows = reads.entry_rows(session, ids)
    entries = [reads.record(Entry, rows[entry]) for entry in ids]
    files = reads.sources(session, {entry.source for entry in entries if entry.source})
    for path in partial & files.keys():  # or indexing would pass over the other people in it
        files[path] = files[path]._replace(position=0, settings=PARTLY_HELD)
    blobs = {field: reads.blobs(session, *place, ids) for field, place in BLOBS.items()}
    text, value = session.among("id", ids)
    query = f"SELECT id, keep FROM entries WHERE {text} AND keep < ?"  # JSON has no infinity
    keeps = dict(session.run(query, value, math.inf))
    digests = dict(session.run(f"SELECT id, digest FROM entries WHERE {text}", value))
    boxes = {field: reads.box_rows(session, field, ids) for field in reads.WIDTHS}
    for entry in entries:
        values = {name: getattr(entry, name) for name in Entry.__slots__}
        values |= {field: found.get(entry.entry) for field, found in blobs.items()}
        values |= {f: of[entry.entry].tolist() for f, of in boxes.items() if entry.entry in of}
        values["digest"] = digests[entry.entry]
        file = files.get(entry.source or "") if entry.kind == "indexed" else None
        yield Line(**values, keep=keeps.get(entry.entry), file=file)


def exported_model(path: Path) -> ModelFile:
    with _reading(path) as (header, _):
        return ModelFile.parse(header.model, str(path))


def import_entries(connection: Connection, path: Path) -> int:
    """Add all that the gallery lacks, or nothing.

    People are matched by name, or else by the latest of their entries that it holds already.
    """
    manifest, index = connection.model.manifest, connection.store.index
    people: dict[int, int] = {}  # their ID in the file, and their ID here
    others: set[str] = set()  # paths that have another file here
    seen = added = renamed = 0
    with _reading(path) as (header, lines), connection.writing() as session:
        model = ModelFile.parse(header.model, str(path))
        if model.manifest.space != manifest.space:
            raise GalleryError(f"the embeddings of {model} do not fit those of {connection.model}")
        held = _held(session)
        for part in batched(lines, ENTRIES_AT_ONCE):
            seen += len(part)
            keyed = [(_key(line.added.timestamp(), line.vector), line) for line in part]
            new = [line for key, line in keyed if key not in held]
            known = [(held[key], line) for key, line in keyed if key in held]
            renamed += sum(own.name != tidy(line.name) for own, line in known if line.name)
            people |= {line.person: own.id for own, line in known if line.person and own.id}
            others |= sources.import_files(session, {line.file for line in new if line.file})
            for line in new:
                if line.file and line.source in others:
                    line.source = None
            unnamed = {e.person for e in new if e.person and not e.name and e.person not in people}
            ids = writes.add_people(session, [None] * len(unnamed))
            people.update(zip(unnamed, ids, strict=True))
            entries = [_entry(line, people, manifest) for line in new]
            added += len(writes.add_entries(session, index, manifest, entries))
        if seen != header.entries:
            raise GalleryError(f"{path}: cut off or edited: {seen} entries of {header.entries}")
    if others:
        log.warning(
            "%d paths of the export, such as %r, have another file in this gallery. Their entries "
            "are added with no source, so they show no footage and cannot be re-embedded.",
            *(len(others), min(others)),
        )
    if renamed:
        log.warning(
            "%d entries that are held already have another name in the export. They keep the one "
            "that they have here, or none: to take the export's, import it into a new gallery.",
            renamed,
        )
    return added


def _key(added: float, vector: bytes) -> int:
    return hash((added, vector))


class Owner(NamedTuple):
    id: int | None
    name: str | None


def _held(session: Session) -> dict[int, Owner]:
    """Each entry's owner. An entry is known by its vector and the time that it was first added."""
    query = """SELECT e.id, added, data, person, name FROM entries e JOIN vectors ON entry = e.id
    LEFT JOIN people p ON p.id = person WHERE e.id > ? ORDER BY e.id LIMIT ?"""
    held: dict[int, Owner] = {}
    after = 0
    while rows := session.run(query, after, reads.PAGE):
        held |= {_key(added, vector): Owner(*owner) for _, added, vector, *owner in rows}
        after = rows[-1][0]
    return held


def _entry(line: Line, people: dict[int, int], manifest: Manifest) -> NewEntry:
    try:
        vector, feature_map = np.frombuffer(line.vector, "<f4").reshape(manifest.dimension), None
        views = np.frombuffer(line.views or b"", "<f2").reshape(-1, manifest.dimension)
        if manifest.matcher:
            values = np.frombuffer(line.feature_map or b"", "<f2")
            feature_map = values.reshape(manifest.matcher.shape)
    except ValueError as error:
        raise GalleryError("an exported vector does not have its model's size") from error
    same = {name: value for name, value in line if name in NewEntry.__slots__}
    who = line.name or people.get(line.person or 0)
    same |= {"vector": vector, "feature_map": feature_map, "views": views if line.views else None}
    return NewEntry(**same, who=who)


@contextmanager
def _reading(path: Path) -> Iterator[tuple[Header, Iterator[Line]]]:
    try:
        with path.open("rb") as file:
            header = _parse(Header, file.readline(LONGEST_HEADER), path, 1)
            lines = enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 2)
            yield header, (_parse(Line, text, path, at) for at, text in lines if text.strip())
    except OSError as error:
        raise GalleryError(f"{path}: {error.strerror}") from error


def _parse[R: Record](record: type[R], text: bytes, path: Path, line: int) -> R:
    try:
        return record.model_validate_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise GalleryError(
            f"{path}, line {line}: not as reid gallery export writes: {summarise(error)}"
        ) from error

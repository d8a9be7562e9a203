"""The files that a gallery was indexed from: following them, and replacing what they gave."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reid_sdk.gallery import checks, reads, writes
from reid_sdk.gallery.fingerprints import fingerprint
from reid_sdk.gallery.records import NewEntry, Source, Time
from reid_sdk.gallery.store import Index, Session

MARKS = ", ".join("?" * len(Source._fields))

log = logging.getLogger(__name__)


class Labels(NamedTuple):
    camera: str | None = None
    start: float | None = None  # the capture time of a picture, or of a recording's offset 0


def find(session: Session, files: Sequence[Source]) -> dict[str, Source]:
    """By each file's path, the row that has its content: at that path, or at one that it left."""
    known = reads.sources(session, [file.path for file in files])
    found = {f.path: known[f.path] for f in files if f.path in known and f.is_file(known[f.path])}
    new = [file for file in files if file.path not in known and file.fingerprint]
    alike: dict[object, list[Source]] = {}
    for row in reads.sources_like(session, new):
        alike.setdefault(row.fingerprint or (row.size, row.modified, _name(row)), []).append(row)

    @cache
    def left(key: object) -> list[Source]:
        return [row for row in alike.get(key, ()) if _has_left(row)]

    for file in new:
        if rows := left(file.fingerprint) or left((file.size, file.modified, _name(file))):
            found[file.path] = max(rows, key=lambda row: _shared_ending(row.path, file.path))
            rows.remove(found[file.path])
    return found


def as_now(row: Source, file: Source) -> Source:
    """A row, with the path and date that its file has now."""
    return row._replace(
        path=file.path, modified=file.modified, fingerprint=file.fingerprint or row.fingerprint
    )


def follow(session: Session, files: Sequence[Source]) -> dict[str, Source]:
    """As `find`, and the rows and their entries are brought up to date."""
    was = find(session, files)
    now = {file.path: as_now(was[file.path], file) for file in files if file.path in was}
    changed = [(row, was[path]) for path, row in now.items() if row != was[path]]
    session.run_many(
        "UPDATE sources SET path = ?, modified = ?, fingerprint = ? WHERE path = ?",
        [(row.path, row.modified, row.fingerprint, old.path) for row, old in changed],
    )
    session.run_many(
        "UPDATE entries SET source = ? WHERE source = ?",
        [(row.path, old.path) for row, old in changed if row.path != old.path],
    )
    return now


class SourceUpdate:
    """What one write does about the files that it read: `admit` its entries, add them, `finish`."""

    def __init__(self, session: Session, files: Sequence[Source]) -> None:
        self.session, self.files = session, files
        self._done: set[str] = set()  # which another process has just finished
        self._labels: dict[str, Labels] = {}
        self._stale: list[int] = []
        self._dated: set[str] = set()  # which have changed, and had a time
        known = reads.sources(session, [file.path for file in files]) if files else {}
        for file in files:
            if (row := known.get(file.path)) is None:
                continue
            if not (file.is_file(row) and file.has_settings(row)):
                self._replace(row, file)
            elif row.position is None:
                self._done.add(file.path)
            else:
                self._labels[file.path] = self._kept_labels(file.path)

    def admit(self, entries: Sequence[NewEntry]) -> list[NewEntry]:
        """Those that are not held already, with the labels of the entries that they replace."""
        self._dated -= {entry.source for entry in entries if entry.time is not None}
        return [self._labelled(entry) for entry in entries if entry.source not in self._done]

    def finish(self, index: Index) -> None:
        if self._stale:
            kept = _keep_names(self.session, self._stale)
            writes.remove_entries(self.session, index, sorted({*self._stale} - kept), erase=False)
        for path in sorted(self._dated):
            log.warning("%r has changed, so it no longer has the time that it was given.", path)
        self.session.run_many(
            f"""INSERT INTO sources ({reads.SOURCE}, camera, start) VALUES ({MARKS}, ?, ?)
            ON CONFLICT (path) DO UPDATE SET size = excluded.size, modified = excluded.modified,
            "position" = excluded."position", settings = excluded.settings,
            fingerprint = excluded.fingerprint, frame_rate = excluded.frame_rate,
            camera = excluded.camera, start = excluded.start""",
            [
                (*file, *self._labels.get(file.path, Labels()))
                for file in self.files
                if file.path not in self._done
            ],
        )

    def _replace(self, row: Source, file: Source) -> None:
        query = """SELECT id, camera, "time" - COALESCE("offset", 0) FROM entries
        WHERE source = ? AND kind = 'indexed' ORDER BY id"""
        entries = self.session.run(query, row.path)
        self._stale += [entry[0] for entry in entries]
        labels = Labels(*entries[0][1:]) if entries else self._kept_labels(row.path)
        may_be_same = file.is_file(row) or (row.fingerprint is None and row.size == file.size)
        if labels.start is not None and not may_be_same:
            labels = Labels(labels.camera)
            self._dated.add(row.path)
        self._labels[row.path] = labels

    def _kept_labels(self, path: str) -> Labels:
        [row] = self.session.run("SELECT camera, start FROM sources WHERE path = ?", path)
        return Labels(*row)

    def _labelled(self, entry: NewEntry) -> NewEntry:
        if entry.kind != "indexed" or entry.source not in self._labels:
            return entry
        camera, start = self._labels[entry.source]
        known = entry.time is not None or start is None
        time = entry.time if known else (start or 0) + (entry.offset or 0)
        return replace(entry, camera=entry.camera or camera, time=time)


def import_files(session: Session, files: Collection[Source]) -> set[str]:
    """Note how far an export's files were read. Return the paths that have another file here."""
    held = reads.sources(session, {file.path for file in files})
    others = {f.path for f in files if f.path in held and _differ(f, held[f.path])}
    same = (file for file in files if file.path not in others)
    session.run_many(
        f"""INSERT INTO sources ({reads.SOURCE}) VALUES ({MARKS})
        ON CONFLICT (path) DO UPDATE SET "position" = excluded.position""",
        [file for file in same if file.path not in held or _is_further(file, held[file.path])],
    )
    return others


def label_pictures(session: Session, cameras: Mapping[str, str | None], when: Time | None) -> None:
    statement = """UPDATE entries SET camera = COALESCE(?, camera), "time" = COALESCE(?, "time")
    WHERE source = ? AND kind = 'indexed'"""
    rows = [(checks.camera(name), checks.seconds(when), path) for path, name in cameras.items()]
    session.run_many(statement, rows)


def relabel(session: Session, source: str, camera: str | None, start: Time | None) -> None:
    values = checks.camera(camera), checks.seconds(start), source
    statement = """UPDATE entries SET camera = ?, "time" = "offset" + ?
    WHERE source = ? AND kind = 'indexed'"""
    session.run(statement, *values)
    session.run("UPDATE sources SET camera = ?, start = ? WHERE path = ?", *values)


def _keep_names(session: Session, stale: Collection[int]) -> set[int]:
    """Enrol the best stale entry of each named person who has no other. Return those entries."""
    text, value = session.among("e.id", stale)
    query = f"""SELECT person, name, source, e.id FROM entries e JOIN people p ON p.id = person
    WHERE {text} AND name IS NOT NULL ORDER BY crops * COALESCE(quality, 1), e.id"""
    rows = session.run(query, value)
    others = f"SELECT DISTINCT source FROM entries e WHERE person = ? AND NOT ({text})"
    best = {person: entry for person, _, _, entry in rows}
    elsewhere = {one: {row[0] for row in session.run(others, one, value)} for one in best}
    for person, name, source in dict.fromkeys(row[:3] for row in rows):
        if source not in elsewhere[person]:
            log.warning(
                "%r is indexed afresh, which replaces the entries that were named %r. The name "
                "stays: search for them, and merge what you find with reid gallery merge.",
                *(source, name),
            )
    kept = {entry for person, entry in best.items() if not elsewhere[person]}
    text, value = session.among("id", kept)
    statement = f"""UPDATE entries SET kind = 'enrolled', source = NULL, "offset" = NULL,
    "first" = NULL, "last" = NULL, x1 = NULL, y1 = NULL, x2 = NULL, y2 = NULL WHERE {text}"""
    session.run(statement, value)
    text, value = session.among("entry", kept)
    session.run(f"DELETE FROM appearances WHERE {text}", value)
    session.run(f"UPDATE pictures SET crop = COALESCE(crop, thumbnail) WHERE {text}", value)
    return kept


def _differ(one: Source, other: Source) -> bool:
    """For certain. Without fingerprints, another date may only mean that the file was copied."""
    if one.fingerprint and other.fingerprint:
        return one.fingerprint != other.fingerprint
    return one.size != other.size


def _is_further(file: Source, row: Source) -> bool:
    if row.position is None or row.settings != file.settings:
        return False
    return file.position is None or file.position > row.position


def _has_left(row: Source) -> bool:
    """A copy whose original is still in its place is another file."""
    path = Path(row.path)
    try:
        status = path.stat()
        if row.fingerprint is None or (status.st_size, status.st_mtime_ns) == row[1:3]:
            return False
        return fingerprint(path) != row.fingerprint
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))


def _name(source: Source) -> str:
    return Path(source.path).name


def _shared_ending(one: str, other: str) -> int:
    return len(os.path.commonprefix([one[::-1], other[::-1]]))  # noqa: RUF071 (text, not parts)

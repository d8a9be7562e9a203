"""Putting picture files into a gallery, resumably."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from reid_sdk.errors import ImageError
from reid_sdk.gallery import Gallery, NewEntry, Source
from reid_sdk.gallery.fingerprints import digest, fingerprint
from reid_sdk.gallery.records import Time
from reid_sdk.images import encode_jpeg
from reid_sdk.reidentifier import ReIdentifier

FILES_A_COMMIT = 1024


@dataclass
class IndexReport:
    added: int = 0
    unchanged: int = 0
    failures: list[ImageError] = field(default_factory=list)


def describe(path: Path, *, read: bool = True) -> Source:
    """A file's identity in a gallery: its absolute path, size, date and, if `read`, fingerprint."""
    name = os.path.abspath(path)  # noqa: PTH100 (resolving links costs as much as decoding)
    try:
        name.encode()
        status = path.stat()
        content = fingerprint(path) if read and stat.S_ISREG(status.st_mode) else None
    except UnicodeEncodeError as error:
        raise ImageError(f"{name!a}: its name is not valid Unicode; rename it") from error
    except OSError as error:
        raise ImageError(f"{name}: {error.strerror}") from error
    return Source(name, status.st_size, status.st_mtime_ns, fingerprint=content)


def index_images(
    reid: ReIdentifier,
    files: Iterable[tuple[Path, str | None]],
    *,
    time: Time | None = None,
    progress: Callable[[int], object] = lambda files: None,
) -> IndexReport:
    """Add each (path, camera) that is new or has changed, and follow those that have moved."""
    report = IndexReport()
    for part in batched(files, FILES_A_COMMIT):
        found = _identify(reid.gallery, part, report)
        held = reid.gallery.indexer.recognise_all(list(found))
        new = [source for source in found if source.path not in held]
        report.unchanged += len(found) - len(new)
        cameras = {s.path: camera for s, camera in found.items() if s.path in held}
        if labelled := {path: c for path, c in cameras.items() if c or time is not None}:
            reid.gallery.indexer.label_pictures(labelled, time)
        read = dict(_embed(reid, new, report))
        for source, entry in read.items():
            entry.camera, entry.time = found[source], time
        if read:
            report.added += len(reid.gallery.write(list(read.values()), list(read)))
        progress(len(part))
    return report


def _identify(
    gallery: Gallery, files: Sequence[tuple[Path, str | None]], report: IndexReport
) -> dict[Source, str | None]:
    """Each file with its camera. One that has the size and date that it had is not read."""

    def described(path: Path, *, read: bool) -> Source | None:
        try:
            return describe(path, read=read)
        except ImageError as error:
            report.failures.append(error)
            return None

    seen = {s: camera for path, camera in files if (s := described(path, read=False))}
    held, found = gallery.sources([source.path for source in seen]), {}
    for source, camera in seen.items():
        row = held.get(source.path)
        unchanged = row and row.fingerprint and source.is_file(row)
        if now := row if unchanged else described(Path(source.path), read=True):
            found[now] = camera
    return found


def _embed(
    reid: ReIdentifier, sources: Sequence[Source], report: IndexReport
) -> Iterator[tuple[Source, NewEntry]]:
    for batch in reid.embedder.batches(
        [source.path for source in sources], keep_going=True, people=True
    ):
        report.failures += batch.failures.values()
        for at, source in enumerate(sources[batch.rows]):
            if at not in batch.failures:
                entry = NewEntry(
                    vector=batch.vectors[at],
                    kind="indexed",
                    source=source.path,
                    thumbnail=encode_jpeg(batch.crops[at]),
                    feature_map=batch.feature_map(at),
                    digest=digest(batch.crops[at]),
                )
                yield source, entry

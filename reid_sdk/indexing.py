"""Putting picture files into a gallery, resumably."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from reid_sdk.errors import ImageError
from reid_sdk.gallery import NewEntry, Source
from reid_sdk.gallery.records import Time
from reid_sdk.images import encode_jpeg
from reid_sdk.reidentifier import ReIdentifier

FILES_A_COMMIT = 1024


@dataclass
class IndexReport:
    added: int = 0
    unchanged: int = 0
    failures: list[ImageError] = field(default_factory=list)


def describe(path: Path) -> Source:
    """A file's identity in a gallery: its absolute path, and what shows that it has changed."""
    name = os.path.abspath(path)  # noqa: PTH100 (resolving links costs as much as decoding)
    try:
        name.encode()
        status = path.stat()
    except UnicodeEncodeError as error:
        raise ImageError(f"{name!a}: its name is not valid Unicode; rename it") from error
    except OSError as error:
        raise ImageError(f"{name}: {error.strerror}") from error
    return Source(name, status.st_size, status.st_mtime_ns)


def index_images(
    reid: ReIdentifier,
    files: Iterable[tuple[Path, str | None]],
    *,
    time: Time | None = None,
    progress: Callable[[int], object] = lambda files: None,
) -> IndexReport:
    """Add each (path, camera) that is new or has changed. Bad files are reported."""
    report, remaining = IndexReport(), iter(files)
    while part := list(islice(remaining, FILES_A_COMMIT)):
        found: dict[Source, str | None] = {}
        for path, camera in part:
            try:
                found[describe(path)] = camera
            except ImageError as error:
                report.failures.append(error)
        held = reid.gallery.sources([source.path for source in found])
        new = [source for source in found if held.get(source.path) != source]
        report.unchanged += len(found) - len(new)
        labelled = {
            s.path: c for s, c in found.items() if held.get(s.path) == s and (c or time is not None)
        }
        if labelled:
            reid.gallery.label_pictures(labelled, time)
        read = dict(_embed(reid, new, report))
        for source, entry in read.items():
            entry.camera, entry.time = found[source], time
        if read:
            report.added += len(reid.gallery.write(list(read.values()), list(read)))
        progress(len(part))
    return report


def _embed(
    reid: ReIdentifier, sources: Sequence[Source], report: IndexReport
) -> Iterator[tuple[Source, NewEntry]]:
    for batch in reid.embedder.batches([source.path for source in sources], keep_going=True):
        report.failures += batch.failures.values()
        for at, source in enumerate(sources[batch.rows]):
            if at not in batch.failures:
                entry = NewEntry(
                    vector=batch.vectors[at],
                    kind="indexed",
                    source=source.path,
                    thumbnail=encode_jpeg(batch.crops[at]),
                    feature_map=batch.feature_map(at),
                )
                yield source, entry

"""Which camera made each recording, and when it starts."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from reid_sdk.errors import DatasetError, GalleryError, ReidError
from reid_sdk.gallery import checks
from reid_sdk.io.tables import Row, read_table
from reid_sdk.io.zones import zone_named

# Read as Unix time, a spreadsheet's day number falls in 1970, and 20260501143000 in 2612.
YEARS = range(2002, 2200)


@dataclass(frozen=True)
class Recording:
    path: Path
    camera: str | None = None
    start: float | None = None  # Unix seconds
    detections: Path | None = None  # a MOT file, to use instead of a detector
    frame_rate: float | None = None  # for a folder of frames, or a stream with no timestamps


def in_capture_order(recordings: Iterable[Recording]) -> list[Recording]:
    """Those whose start is unknown come last, in the order given."""
    return sorted(recordings, key=lambda one: (one.start is None, one.start or 0))


def prepare_recordings(
    recordings: Sequence[Recording],
    table: Path | None,
    start: datetime | None,
    detections: Sequence[Path] | None,
    frame_rate: float | None = None,
) -> list[Recording]:
    """The recordings, each once, with its start, detections and frame rate. `table` overrules."""
    if detections and len(detections) != len(recordings):
        raise ReidError(f"{len(detections)} files of detections for {len(recordings)} recordings")
    known = {
        (one.path.resolve(), one.camera): replace(
            one,
            start=start.timestamp() if start else None,
            detections=detections[at] if detections else None,
            frame_rate=frame_rate,
        )
        for at, one in enumerate(recordings)
    }
    return describe_recordings(known.values(), table) if table else list(known.values())


def describe_recordings(recordings: Iterable[Recording], table: Path) -> list[Recording]:
    """Fill in what a CSV file says. Its paths start at its own folder, or are bare file names."""
    rows: dict[str, Row] = {}
    for row in read_table(table, ["path"], ["camera", "start", "zone", "detections"]):
        listed = _beside(table, row.cells["path"])
        bare = listed.parent == table.parent and not listed.exists()
        key = _key(listed.name if bare else listed.resolve())
        if rows.setdefault(key, row).cells != row.cells:
            raise DatasetError(f"{row.where}: {row.cells['path']} is listed twice")
    if rows and not any(any(list(row.cells.values())[1:]) for row in rows.values()):
        raise DatasetError(f"{table}: nothing under a column named camera, start or detections")
    described, users = [], dict[str, Path]()
    for recording in recordings:
        real = recording.path.resolve()
        found = next((k for k in (_key(real), _key(recording.path.name)) if k in rows), None)
        if found and users.setdefault(found, real) != real:
            raise DatasetError(f"{rows[found].where}: two recordings have that name; give paths")
        described.append(_with_row(recording, rows[found], table) if found else recording)
    if not users:
        raise DatasetError(f"{table}: it lists none of the recordings; paths start at its folder")
    return described


def _with_row(recording: Recording, row: Row, table: Path) -> Recording:
    cells = row.cells
    try:
        camera = checks.camera(cells["camera"] or recording.camera)
    except GalleryError as error:
        raise DatasetError(f"{row.where}: {error}") from error
    start = _start(row) if cells["start"] else recording.start
    own = _beside(table, cells["detections"]) if cells["detections"] else recording.detections
    return replace(recording, camera=camera, start=start, detections=own)


def _start(row: Row) -> float:
    text, zone = row.cells["start"], row.cells["zone"]
    unclear = f"{row.where}: write the start {text!r} as in 2026-05-01T14:30:00+02:00"
    try:
        start = TypeAdapter(datetime).validate_python(text)
    except ValidationError as error:
        raise DatasetError(unclear) from error
    if start.year not in YEARS or (":" not in text and start.tzinfo is None):  # or a date alone
        raise DatasetError(unclear)
    if start.tzinfo is None:
        if not zone:
            raise DatasetError(f"{unclear}, or add a column named zone, as in Europe/Paris")
        try:
            start = start.replace(tzinfo=zone_named(zone))
        except ReidError as error:
            raise DatasetError(f"{row.where}: {error}") from error
        if start.utcoffset() != start.replace(fold=1).utcoffset():
            raise DatasetError(f"{unclear}, since the clocks changed in that hour")
    return start.timestamp()


def _beside(table: Path, cell: str) -> Path:
    return table.parent / cell.replace("\\", "/")


def _key(path: Path | str) -> str:
    return unicodedata.normalize("NFC", str(path))

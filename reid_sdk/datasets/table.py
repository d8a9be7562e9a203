"""A CSV of path and person, with optional camera and split columns."""

from __future__ import annotations

import re
from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample, label
from reid_sdk.errors import DatasetError
from reid_sdk.images.folders import SUFFIXES
from reid_sdk.io.tables import read_table

ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
CONTROL = re.compile(r"[\x00-\x1f]")


def read_csv(path: Path) -> Dataset | None:
    return read_listed(path, labelled=True) if path.is_file() else None


def read_listed(path: Path, *, labelled: bool) -> Dataset:
    """Unless `labelled`, no person column is read, and a picture's person is its track, if any."""
    if path.suffix.lower() in SUFFIXES:
        raise DatasetError(f"{path} is one picture: give a folder of them, or a CSV")
    required = ["path", "person"] if labelled else ["path"]
    optional = ["camera", "split"] if labelled else ["camera", "split", "track"]
    parts: dict[str, list[Sample]] = {"train": [], "query": [], "gallery": []}
    owners: dict[Path, str | None] = {}
    for where, cells in read_table(path, required, optional):
        picture = path.parent / cells["path"].replace("\\", "/")
        if not picture.is_file():
            raise DatasetError(f"{where}: no file {picture}")
        part = label(cells["split"]).lower() or "train"
        if part not in parts:
            raise DatasetError(f"{where}: split is {part!r}; expected {', '.join(parts)}")
        camera = _label(cells["camera"], where) or None
        if labelled:
            person: str | None = _label(cells["person"], where)
        else:  # each camera numbers its own tracks, and trackers mark none with -1
            track = _label(cells["track"], where)
            person = None if track in ("", "-1") else f"{camera}/{track}"
        if (owner := owners.setdefault(picture, person)) != person:
            raise DatasetError(f"{where}: {picture} is already listed as person {owner}")
        parts[part].append(Sample(picture, person, camera))
    return Dataset(**parts)


def _label(cell: str, where: str) -> str:
    if ROUNDED.fullmatch(cell):  # two long IDs may have become one
        raise DatasetError(f"{where}: {cell} is a rounded number; format its column as text")
    if CONTROL.search(cell):  # unseen, it would make a second label
        raise DatasetError(f"{where}: {cell!r} holds a control character")
    return label(cell)

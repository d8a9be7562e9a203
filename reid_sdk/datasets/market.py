"""Market-1501's layout, which CUHK03-NP shares, and any folder whose file names follow it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample
from reid_sdk.errors import DatasetError
from reid_sdk.images import find_images

NAME = re.compile(r"(-1|\d+)_c(\d+)", re.IGNORECASE)
PARTS = {"train": "bounding_box_train", "query": "query", "gallery": "bounding_box_test"}
# CUHK03-NP holds the layout twice, and published scores use its detector's boxes.
HOMES = (".", "detected", "Market-1501-v15.09.15")
JUNK, DISTRACTOR = -1, 0


def market_parts(root: Path) -> dict[str, Path]:
    """The folders of the layout that are there."""
    for home in HOMES:
        folders = {part: root / home / name for part, name in PARTS.items()}
        if parts := {part: folder for part, folder in folders.items() if folder.is_dir()}:
            return parts
    return {}


def read_market(root: Path) -> Dataset | None:
    if parts := market_parts(root):
        return Dataset(**{part: read_named(find_images(home)) for part, home in parts.items()})
    if any(NAME.match(path.name) and path.is_file() for path in root.iterdir()):
        return Dataset(train=read_named(find_images(root)))
    return None


def camera_in(path: Path) -> str | None:
    return str(int(name[2])) if (name := NAME.match(path.name)) else None


def read_named(paths: Iterable[Path]) -> list[Sample]:
    samples = []
    for path in paths:
        name = NAME.match(path.name)
        if name is None:
            raise DatasetError(f"{path}: the name should start PERSON_cCAMERA, as in 0001_c2.jpg")
        person, camera = int(name[1]), int(name[2])
        if person != JUNK:
            samples.append(Sample(path, None if person == DISTRACTOR else str(person), str(camera)))
    return samples

"""MSMT17's layout: lists of `PERSON/PERSON_SHOT_CAMERA_….jpg LABEL` beside two picture folders."""

from __future__ import annotations

import re
from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample
from reid_sdk.errors import DatasetError

HOMES = (".", "MSMT17_V1", "MSMT17_V2")
LINE = re.compile(r"((?:.*/)?\d+_\d+_(\d+)_\S+)\s+(\d+)")
# Published scores do not train on list_val.txt, which holds more pictures of the same people.
FOLDERS = {"train": "train", "query": "test", "gallery": "test"}


def read_msmt17(root: Path) -> Dataset | None:
    for home in (root / name for name in HOMES):
        if parts := [part for part in FOLDERS if (home / f"list_{part}.txt").is_file()]:
            return Dataset(**{part: _read_list(home, part) for part in parts})
    return None


def _read_list(home: Path, part: str) -> list[Sample]:
    listing, second_version = home / f"list_{part}.txt", home / f"mask_{FOLDERS[part]}_v2"
    folder = second_version if second_version.is_dir() else home / FOLDERS[part]
    samples = []
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if not (fields := LINE.fullmatch(line.strip())):
            raise DatasetError(
                f"{listing}, line {number}: expected a picture and its label, "
                "as in 0000/0000_000_01_0303morning_0015_0.jpg 0"
            )
        if not (picture := folder / fields[1]).is_file():
            raise DatasetError(f"{listing}, line {number}: no file {picture}")
        samples.append(Sample(picture, str(int(fields[3])), str(int(fields[2]))))
    return samples

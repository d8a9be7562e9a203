"""RandPerson's layout: one folder of PERSON_sSCENE_cCAMERA_fFRAME.jpg."""

from __future__ import annotations

import re
from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample
from reid_sdk.errors import DatasetError
from reid_sdk.images import find_images

HOMES = (".", "randperson_subset", "randperson_subset/randperson_subset")
NAME = re.compile(r"(\d+)_([sc]\d+_[sc]\d+)_f\d+")  # an early release has the camera first


def read_randperson(root: Path) -> Dataset | None:
    for home in (root / name for name in HOMES):
        if home.is_dir() and any(NAME.match(path.name) for path in home.iterdir()):
            return Dataset(train=[_sample(path) for path in find_images(home)])
    return None


def _sample(path: Path) -> Sample:
    """Each scene numbers its own cameras, and person 0 is a person like any other."""
    if not (name := NAME.match(path.name)):
        raise DatasetError(f"{path}: the name should be like 000012_s00_c01_f000264.jpg")
    return Sample(path, str(int(name[1])), name[2])

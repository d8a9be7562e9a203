"""The research sets under $REID_DATA, listed as CSV files that `reid train` and `evaluate` read.

`python -m benchmarks.research_data` writes the lists, and prints the training sets' options.
"""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from reid_sdk.images import find_images
from reid_sdk.io.files import replacing

DATA = Path(os.environ.get("REID_DATA", Path.home() / "reid-data")).resolve()
MARKET = DATA / "market1501"

type Row = tuple[Path, object, object, str]  # path, person, camera, split


def _cuhk03(*folders: str, test: bool = False) -> Iterable[Row]:
    """Shots 00-04 are one camera, and 05-09 the other. Test people are numbered afresh."""
    for folder in folders:
        for path in find_images(DATA / folder):
            person, camera = (
                ("val" if "val" in folder else "") + path.stem[:4],
                int(path.stem[5:]) // 5,
            )
            yield path, person, camera, ("query", "gallery")[camera] if test else "train"


def _peta(folder: str) -> Iterable[Row]:
    for path in find_images(DATA / "peta" / folder):
        person, rest = path.stem.split("_", 1)
        yield path, person, rest if folder == "PRID" else "", "train"


def _ward() -> Iterable[Row]:
    for path in list(find_images(DATA / "ward"))[::2]:  # neighbouring frames are near copies
        camera = int(path.stem[4:8])
        yield path, path.stem[:4], camera, "query" if camera == 1 else "gallery"


def _viper() -> Iterable[Row]:
    for path in find_images(DATA / "viper"):
        camera = int(path.stem[-1])
        yield path, path.stem.split("_")[0], camera, "query" if camera == 1 else "gallery"


TRAINING: dict[str, Callable[[], Iterable[Row]]] = {
    "3dpes": lambda: _peta("3DPeS"),
    "caviar4reid": lambda: _peta("CAVIAR4REID"),
    "cuhk03-pair1": lambda: _cuhk03("cuhk03_pair1/train", "cuhk03_pair1/train_detected"),
    "cuhk03-pairs2to5": lambda: _cuhk03("cuhk03_pairs2to5"),
    "i-lids": lambda: _peta("i-LID"),
    "prid": lambda: _peta("PRID"),
    "sarc3d": lambda: _peta("SARC3D"),
    "towncentre": lambda: _peta("TownCentre"),
}
TESTING: dict[str, Callable[[], Iterable[Row]]] = {
    "cuhk03": lambda: _cuhk03("cuhk03_pair1/val", test=True),
    "cuhk03-all": lambda: _cuhk03("cuhk03_pair1/train", "cuhk03_pair1/val", test=True),
    "ward": _ward,
    "viper": _viper,
}


def listed(name: str) -> Path:
    """The path that `read_dataset` takes for "market", or for a key of TRAINING or TESTING."""
    if name == "market":
        return MARKET
    return write_rows(DATA / "lists" / f"{name}.csv", (TRAINING | TESTING)[name]())


def write_rows(path: Path, rows: Iterable[Row]) -> Path:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "person", "camera", "split"), *rows])
    return path


def training_sets() -> list[Path]:
    return [listed(name) for name in ("market", *TRAINING)]


if __name__ == "__main__":
    for name in TESTING:
        listed(name)
    print(*(f"--data {path}" for path in training_sets()))

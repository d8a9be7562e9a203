"""Labelled pictures, in the layouts that training and evaluation read."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from reid_sdk.datasets.folders import read_folders
from reid_sdk.datasets.market import read_market
from reid_sdk.datasets.msmt17 import read_msmt17
from reid_sdk.datasets.parts import read_parts
from reid_sdk.datasets.randperson import read_randperson
from reid_sdk.datasets.sample import Dataset, Sample, single_camera
from reid_sdk.datasets.table import read_csv
from reid_sdk.datasets.unlabelled import read_unlabelled
from reid_sdk.errors import DatasetError

__all__ = ["Dataset", "Sample", "read_dataset", "read_unlabelled", "single_camera"]

# Tried in order. Each returns None for a path that is not in its layout.
READERS: dict[str, Callable[[Path], Dataset | None]] = {
    "a CSV of path, person and camera": read_csv,
    "the MSMT17 layout": read_msmt17,
    "the RandPerson layout": read_randperson,
    "train, query and gallery folders": read_parts,
    "the Market-1501 or CUHK03-NP layout": read_market,
    "one folder per person": read_folders,
}


def read_dataset(path: Path) -> Dataset:
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    for reader in READERS.values():
        if dataset := reader(path):
            return dataset
        if dataset is not None:  # empty, and no later reader may take its folders for people
            break
    raise DatasetError(f"{path}: no labelled pictures; expected {', or '.join(READERS)}")

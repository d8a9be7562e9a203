"""Pictures to adapt to. Nobody's identity is read, even where the layout states it."""

from __future__ import annotations

from pathlib import Path

from reid_sdk.datasets.market import camera_in, market_parts
from reid_sdk.datasets.msmt17 import read_msmt17
from reid_sdk.datasets.parts import plain_parts
from reid_sdk.datasets.randperson import read_randperson
from reid_sdk.datasets.sample import Sample
from reid_sdk.datasets.table import read_listed
from reid_sdk.errors import DatasetError
from reid_sdk.images import find_images


def read_unlabelled(path: Path) -> list[Sample]:
    """The training part of a known layout or CSV, or else every picture under a folder.

    In such a folder, the camera is the first subfolder, or else the one in a Market-style name.
    A sample's person is its track, which only a CSV can give.
    """
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    if path.is_file():
        samples = read_listed(path, labelled=False).train
    elif dataset := read_msmt17(path) or read_randperson(path):
        samples = [sample._replace(person=None) for sample in dataset.train]
    elif parts := plain_parts(path):  # whose first subfolders are people
        samples = _read_folder(parts["train"], depth=1) if "train" in parts else []
    elif parts := market_parts(path):
        samples = _read_folder(parts["train"]) if "train" in parts else []
    else:
        samples = _read_folder(path)
    if not samples:
        raise DatasetError(f"{path}: no pictures to train on")
    return samples


def _read_folder(root: Path, depth: int = 0) -> list[Sample]:
    samples = []
    for path in find_images(root):
        folders = path.relative_to(root).parts[depth:-1]
        samples.append(Sample(path, None, folders[0] if folders else camera_in(path)))
    return samples

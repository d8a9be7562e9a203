"""One folder per person. Folders inside a person's folder are cameras."""

from __future__ import annotations

from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample
from reid_sdk.images import find_images


def read_folders(root: Path) -> Dataset:
    samples = []
    for path in find_images(root):
        folders = path.relative_to(root).parts[:-1]
        if folders:
            samples.append(Sample(path, folders[0], folders[1] if len(folders) > 1 else None))
    return Dataset(train=samples)

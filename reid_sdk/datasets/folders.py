"""One folder per person. Folders inside a person's folder are cameras."""

from __future__ import annotations

from pathlib import Path

from reid_sdk.datasets.sample import Dataset, Sample
from reid_sdk.errors import DatasetError
from reid_sdk.images import find_images

PARTS = {"train", "val", "valid", "validation", "test", "gallery"}


def read_folders(root: Path) -> Dataset:
    samples, loose = [], []
    for path in find_images(root):
        folders = path.relative_to(root).parts[:-1]
        if folders:
            samples.append(Sample(path, folders[0], folders[1] if len(folders) > 1 else None))
        else:
            loose.append(path)
    if samples and loose:
        raise DatasetError(f"{loose[0]}: this picture is in no person's folder")
    names = {str(sample.person).lower() for sample in samples}
    if samples and (names <= PARTS or {"train"} < names & PARTS):
        raise DatasetError(
            f"{root}: its folders are parts of a set, not people: name one of them, "
            "or lay it out as train, query and gallery"
        )
    return Dataset(train=samples)

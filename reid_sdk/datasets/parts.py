"""A set in `train`, `query` and `gallery`, each flat or with a folder for each person."""

from __future__ import annotations

from pathlib import Path

from reid_sdk.datasets.market import NAME, camera_in, market_parts, read_named
from reid_sdk.datasets.sample import Dataset, Sample, label
from reid_sdk.images import find_images

NAMES = {"train": ("train",), "query": ("query",), "gallery": ("gallery", "test")}


def plain_parts(root: Path) -> dict[str, Path]:
    """Empty unless there is a `query` and another part. Others, such as `val`, are not read."""
    if market_parts(root).keys() - {"query"}:
        return {}
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    parts = {part: folders[n] for part, own in NAMES.items() for n in own[::-1] if n in folders}
    return parts if "query" in parts and len(parts) > 1 else {}


def read_parts(root: Path) -> Dataset | None:
    parts = plain_parts(root)
    return Dataset(**{part: _read(folder) for part, folder in parts.items()}) if parts else None


def _read(folder: Path) -> list[Sample]:
    samples = []
    for path in find_images(folder):
        folders, name = [*map(label, path.relative_to(folder).parts[:-1])], NAME.match(path.name)
        if not folders or (name and folders == [label(name[1])]):  # junk and distractors too
            samples += read_named([path])
        else:
            samples.append(Sample(path, folders[0], folders[1] if folders[1:] else camera_in(path)))
    return samples

"""The pictures and recordings under some paths."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from reid_sdk.errors import ImageError
from reid_sdk.gallery import checks
from reid_sdk.images import find_images, folders
from reid_sdk.video.feeds import refuse_addresses
from reid_sdk.video.files import SUFFIXES
from reid_sdk.video.recordings import Recording


def find_files(
    paths: Sequence[Path], camera: str | None = None, *, camera_folders: bool = False
) -> tuple[list[tuple[Path, str | None]], list[Recording]]:
    """Each picture with its camera, and the recordings."""
    refuse_addresses(paths)
    files = [
        (file, _subfolder(file, path) if camera_folders else camera)
        for path in paths
        for file in find_images(path, folders.SUFFIXES | SUFFIXES)
    ]
    if not files:
        raise ImageError(f"no pictures or videos in {', '.join(map(str, paths))}")
    pictures = [pair for pair in files if pair[0].suffix.lower() not in SUFFIXES]
    videos = [pair for pair in files if pair[0].suffix.lower() in SUFFIXES]
    return pictures, [Recording(file, checks.camera(name)) for file, name in videos]


def _subfolder(file: Path, root: Path) -> str | None:
    """The folder just under `root`, or else the one that holds the file."""
    parts = file.relative_to(root).parts
    return parts[0] if len(parts) > 1 else file.parent.resolve().name or None

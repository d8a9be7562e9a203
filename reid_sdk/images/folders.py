"""Finding the pictures in a folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from reid_sdk.errors import ImageError

_READ = ".jpg .jpeg .jpe .jfif .png .bmp .webp .avif .tif .tiff .gif .ppm .pgm"
_NOT_READ = ".heic .heif .hif .jxl .jp2"  # found all the same, so that each is named with its cause
SUFFIXES = frozenset(f"{_READ} {_NOT_READ}".split())
# Hidden by other means than a dot, on Windows, ext4, Synology and QNAP disks. They hold deleted
# files and thumbnails, or cannot be opened.
SYSTEM_FOLDERS = frozenset(
    {"$recycle.bin", "system volume information", "lost+found"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot"}
)


def find_images(path: Path, suffixes: Collection[str] = SUFFIXES) -> Iterator[Path]:
    """Yield a file itself, or the pictures under a folder in sorted order, without hidden ones."""
    if path.is_dir():
        return _walk(path, suffixes, frozenset())
    if not path.exists():
        raise ImageError(f"{path}: no such file or folder")
    return iter([path])


def _walk(folder: Path, suffixes: Collection[str], above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link that leads back up
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise ImageError(f"{folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS:
            continue
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, suffixes, above | {real})
        elif path.suffix.lower() in suffixes:
            yield path

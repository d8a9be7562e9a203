"""`reid index`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.run import printable
from reid_sdk.errors import ImageError, ReidError
from reid_sdk.images import find_images
from reid_sdk.indexing import index_images


def index(
    paths: Annotated[list[Path], typer.Argument(help="Crops of people, or folders of them.")],
    gallery: options.GalleryOption,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    camera: options.CameraOption = None,
    camera_folders: Annotated[
        bool, typer.Option("--camera-folders", help="Each subfolder's name is a camera.")
    ] = False,
    time: options.TimeOption = None,
) -> None:
    """Add pictures to a gallery. Run it again to resume, or to add what is new or changed."""
    if camera and camera_folders:
        raise ReidError("give --camera or --camera-folders, not both")
    files = [
        (file, _subfolder(file, path) if camera_folders else camera)
        for path in paths
        for file in find_images(path)
    ]
    if not files:
        raise ImageError(f"no pictures in {', '.join(map(str, paths))}")
    with ReIdentifier(model, device=device, gallery=gallery) as reid:
        with tqdm(total=len(files), unit="file", disable=None) as bar:
            report = index_images(reid, files, time=time, progress=bar.update)
        for failure in report.failures:
            print(f"skipped {printable(str(failure))}", file=sys.stderr)
        if report.failures and not report.added and not report.unchanged:
            raise ImageError("none of the files could be read")
        print(
            f"Added {report.added}, already held {report.unchanged}, "
            f"skipped {len(report.failures)}. The gallery has {len(reid.gallery)} entries."
        )


def _subfolder(file: Path, root: Path) -> str | None:
    parts = file.relative_to(root).parts
    return parts[0] if len(parts) > 1 else None

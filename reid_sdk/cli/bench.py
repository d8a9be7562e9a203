"""`reid bench`."""

from __future__ import annotations

import tempfile
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.errors import ImageError
from reid_sdk.evaluation.timing import drawn_frame, median_seconds
from reid_sdk.images import Size, encode_jpeg, find_images
from reid_sdk.images.figures import draw_figure

FILES = 512


def bench(
    folder: Annotated[Path | None, typer.Argument(help="Your crops; else drawn figures.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each job.")] = 1.0,
    json: options.JsonOption = False,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Time embedding on this machine, from files and from boxes in a 1080p frame."""
    with ReIdentifier(model, device=device) as reid, tempfile.TemporaryDirectory() as scratch:
        files = list(islice(find_images(folder), FILES)) if folder else _drawn_files(Path(scratch))
        if not files:
            raise ImageError(f"no pictures in {folder}")
        frame, boxes = drawn_frame(50)
        jobs = [("files", n, partial(reid.embed, files[:n])) for n in (1, len(files))]
        jobs += [("boxes", n, partial(reid.embed_boxes, frame, boxes[:n])) for n in (1, 10, 50)]
        times = [(kind, count, median_seconds(job, seconds)) for kind, count, job in jobs]
    rows = [
        {"input": kind, "crops": count, "ms": 1000 * took, "crops_per_second": round(count / took)}
        for kind, count, took in times
    ]
    if json:
        print_json({"model": reid.manifest.name, "device": reid.device, "jobs": rows})
    else:
        print(f"{reid.manifest.name}, {reid.manifest.precision}, on {reid.device}. Median times:")
        print_table(rows)


def _drawn_files(folder: Path) -> list[Path]:
    paths = [folder / f"{person}.jpg" for person in range(FILES // 8)]
    for person, path in enumerate(paths):
        path.write_bytes(encode_jpeg(draw_figure(person, size=Size(128, 64))))
    return paths * 8

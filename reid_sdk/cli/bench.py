"""`reid bench`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.evaluation.timing import time_embedding


def bench(
    folder: Annotated[Path | None, typer.Argument(help="Your crops; else drawn figures.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each job.")] = 1.0,
    json: options.JsonOption = False,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Time embedding on this machine, from files and from boxes in a 1080p frame."""
    with ReIdentifier(model, device=device) as reid:
        rows = [job._asdict() for job in time_embedding(reid, folder, seconds)]
    if json:
        print_json({"model": reid.manifest.name, "device": reid.device, "jobs": rows})
    else:
        print(f"{reid.manifest.name}, {reid.manifest.precision}, on {reid.device}. Median times:")
        print_table(rows)

"""`reid search`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import Match, ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import printable
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.sheets import match_tiles, write_sheet

COLUMNS = ("score", "confident", "entry", "name", "camera", "time", "offset", "source")


def search(
    images: Annotated[list[Path], typer.Argument(help="Crops of one person to look for.")],
    gallery: options.GalleryOption,
    k: Annotated[int, typer.Option("-k", "--top", help="How many matches.")] = 10,
    json: options.JsonOption = False,
    sheet: Annotated[Path | None, typer.Option(help="Write a contact sheet here.")] = None,
    camera: options.CameraOption = None,
    in_camera: options.InCameraOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Re-rank by shared neighbours.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="QAConv: score every entry.")] = False,
    rate: options.RateOption = DEFAULT_RATE,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Rank a gallery's entries by likeness to a person. Several crops make one query."""
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        if reid.manifest.matcher:
            print("Ranking with the model's QAConv matcher.", file=sys.stderr)
        [matches] = reid.search(
            images,
            k,
            camera=camera,
            where=options.entry_filter(in_camera, since, until),
            pool=len(images) > 1,
            rerank=rerank,
            exact=exact,
            rate=rate,
        )
        if sheet:
            write_sheet([match_tiles(reid.gallery, images[0], matches)], sheet)
            print(f"Wrote {printable(str(sheet))}", file=sys.stderr)
    if json:
        print_json(matches)
    else:
        print_matches(matches)


def print_matches(matches: Sequence[Match]) -> None:
    print_table(
        [
            {"rank": rank} | {name: getattr(match, name) for name in COLUMNS}
            for rank, match in enumerate(matches, 1)
        ]
    )
    if not any(match.confident for match in matches):
        print("No confident match." if matches else "No entries to search.")

"""`reid search`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import Match, ReIdentifier, ReidError
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import printable
from reid_sdk.cli.screenshots import person_in
from reid_sdk.gallery.gallery import MAX_K, MAX_RERANKED
from reid_sdk.images import decode
from reid_sdk.io.outputs import refuse_overwriting
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.video.detectors import DEFAULT
from reid_sdk.video.frames import player_time
from reid_sdk.visualize.sheets import match_tiles, write_sheet

COLUMNS = ("score", "confident", "entry", "person", "name", "camera", "time")
FIRST_TRY = 64  # matches, when all that are confident are wanted


def search(
    images: Annotated[list[Path], typer.Argument(help="Crops of one person, or one scene.")],
    gallery: options.GalleryOption,
    k: Annotated[int, typer.Option("-k", "--top", help="How many matches.")] = 10,
    every: Annotated[
        bool, typer.Option("--all", help="Every confident match, in time order.")
    ] = False,
    box: Annotated[str | None, typer.Option(help="The person in a scene: X1,Y1,X2,Y2.")] = None,
    person: Annotated[int | None, typer.Option(min=1, help="Of those found in a scene.")] = None,
    detector: video_options.DetectorOption = DEFAULT,
    json: options.JsonOption = False,
    sheet: Annotated[Path | None, typer.Option(help="Write a contact sheet here.")] = None,
    explain: Annotated[Path | None, typer.Option(help="QAConv: draw what matched here.")] = None,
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
    if (box is not None) + (person is not None) + (len(images) > 1) > 1:
        raise ReidError("give one picture with either --box or --person, or else several crops")
    refuse_overwriting([sheet, explain], [*images, gallery, model, detector])
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        if reid.manifest.matcher:
            print("Ranking with the model's QAConv matcher.", file=sys.stderr)
        if len(images) > 1:
            query = [decode(image) for image in images]
        else:
            query = [person_in(images[0], box, person, detector, sheet, device)]
        where, pool = options.entry_filter(in_camera, since, until), len(images) > 1

        def best(count: int) -> list[Match]:
            return reid.search(
                query,
                count,
                camera=camera,
                where=where,
                pool=pool,
                rerank=rerank,
                exact=exact,
                rate=rate,
            )[0]

        matches = _all_confident(best, MAX_RERANKED if rerank else MAX_K) if every else best(k)
        if explain:
            from reid_sdk.visualize.match_regions import write_explanation

            write_explanation(reid, query[0], matches, explain)
        if sheet:
            write_sheet([match_tiles(reid.gallery, query[0], matches)], sheet)
        for path in filter(None, (explain, sheet)):
            print(f"Wrote {printable(str(path))}", file=sys.stderr)
    if json:
        print_json(matches)
    elif every and not matches:
        print("No confident match.")
    else:
        print_matches(matches)


def print_matches(matches: Sequence[Match]) -> None:
    print_table(
        [
            {"rank": rank}
            | {name: getattr(match, name) for name in COLUMNS}
            | {"offset": None if match.offset is None else player_time(match.offset)}
            | {"span": _span(match), "source": match.source}
            for rank, match in enumerate(matches, 1)
        ]
    )
    if not any(match.confident for match in matches):
        print("No confident match." if matches else "No entries to search.")


def _span(match: Match) -> str | None:
    """In a recording, where to play from and to. On a live camera, the times of day."""
    if match.first is None or match.last is None:
        return None
    if match.source is None and match.span:
        return "-".join(f"{moment:%H:%M:%S}" for moment in match.span)
    return f"{player_time(match.first)}-{player_time(match.last)}"


def _all_confident(best: Callable[[int], list[Match]], limit: int) -> list[Match]:
    """In time order. Those with no known time come last, by file and offset."""
    count = FIRST_TRY
    matches = best(count)
    while len(matches) == count and any(match.confident for match in matches[count // 2 :]):
        if count == limit:
            print(f"Only the best {limit:,} matches were considered.", file=sys.stderr)
            break
        count = min(4 * count, limit)
        matches = best(count)
    return sorted(
        (match for match in matches if match.confident),
        key=lambda m: (
            m.span[0].timestamp() if m.span else math.inf,
            m.source or "",
            (m.offset or 0) if m.first is None else m.first,
        ),
    )

"""`reid search`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from reid_sdk import Match, ReIdentifier, ReidError
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import printable
from reid_sdk.cli.screenshots import BoxOption, PersonOption, person_in
from reid_sdk.gallery.sightings import Sightings
from reid_sdk.images import Image, decode, resize
from reid_sdk.io.outputs import refuse_overwriting
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.video.detectors import DEFAULT
from reid_sdk.video.frames import player_time
from reid_sdk.visualize.sheets import match_tiles, write_sheet

COLUMNS = ("score", "confident", "entry", "person", "name", "camera", "time")
REASONS: dict[str | None, str] = {
    "someone else is nearer": "another enrolled person is nearer",
    "poor query": "the picture is too dark, washed out or hidden to tell people apart",
    "poor entry": "the gallery's picture is too dark, washed out or hidden to tell people apart",
    "not calibrated": "the model needs reid calibrate",
}


def search(
    images: Annotated[list[Path], typer.Argument(help="Crops of one person, or one scene.")],
    gallery: options.GalleryOption,
    k: Annotated[int, typer.Option("-k", "--top", help="How many matches.")] = 10,
    every: Annotated[
        bool, typer.Option("--all", help="Every appearance of whoever matches, in time order.")
    ] = False,
    box: BoxOption = None,
    person: PersonOption = None,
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
        query: list[Image] = [*images]
        if len(images) > 1:
            shown = decode(images[0])
        else:
            shown = person_in(images[0], box, person, detector, sheet, device)
            query = [resize(shown, reid.manifest.size)]
        where = options.entry_filter(in_camera, since, until)
        asked: dict[str, Any] = {"camera": camera, "where": where, "rate": rate}
        if every:
            sightings = reid.sightings(query, rerank=rerank, exact=exact, **asked)
            matches = sightings.matches
            _report_omissions(sightings)
        else:
            pool = len(images) > 1
            [matches] = reid.search(query, k, pool=pool, rerank=rerank, exact=exact, **asked)
        if explain:
            from reid_sdk.visualize.match_regions import write_explanation

            write_explanation(reid, shown, matches, explain)
        if sheet:
            write_sheet([match_tiles(reid.gallery, shown, matches)], sheet)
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
        print(_no_match(matches[0]) if matches else "No entries to search.")


def why_not(match: Match) -> str:
    if match.reason == "low score" and match.needed is not None:
        return f"{match.needed - match.score:.3f} short of the bar"
    return REASONS[match.reason]


def _no_match(best: Match) -> str:
    return f"No confident match. The best, entry {best.entry}: {why_not(best)}."


def _span(match: Match) -> str | None:
    """In a recording, where to play from and to. On a live camera, the times of day."""
    if match.first is None or match.last is None:
        return None
    if match.source is None and match.span:
        return "-".join(f"{moment:%H:%M:%S}" for moment in match.span)
    return f"{player_time(match.first)}-{player_time(match.last)}"


def _report_omissions(sightings: Sightings) -> None:
    if not sightings.complete:
        print("There may be more than one search can list: narrow it by time.", file=sys.stderr)
    if near := sightings.near:
        print(
            f"{len(near)} more likely matches lie just under the bar, led by entry "
            f"{near[0].entry}. To see them, search with -k and without --all.",
            file=sys.stderr,
        )

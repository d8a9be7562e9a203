"""`reid search`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk import Filter, Gallery, Match, ReIdentifier, ReidError
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import printable
from reid_sdk.cli.screenshots import BoxOption, PersonOption, person_in
from reid_sdk.gallery import checks
from reid_sdk.gallery.sightings import Sightings
from reid_sdk.images import Image, decode, resize
from reid_sdk.investigation.inquiry import Inquiry, features_of
from reid_sdk.investigation.ranking import by_person
from reid_sdk.io.outputs import refuse_overwriting
from reid_sdk.io.zones import zone_named
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.video.detectors import DEFAULT
from reid_sdk.video.frames import player_time
from reid_sdk.visualize.sheets import match_tiles, write_sheet

COLUMNS = ("score", "confident", "entry", "person", "name", "camera", "time")
REASONS: dict[str | None, str] = {
    "someone else is nearer": "someone else is a better match",
    "poor query": "the picture is too dark, washed out or hidden to tell people apart",
    "poor entry": "the gallery's picture is too dark, washed out or hidden to tell people apart",
    "not calibrated": "the model needs reid calibrate",
}


def search(
    gallery: options.GalleryOption,
    images: Annotated[
        list[Path] | None, typer.Argument(help="Crops of one person, or one scene.")
    ] = None,
    entry: Annotated[
        list[int] | None, typer.Option(help="An entry that shows them too. May be repeated.")
    ] = None,
    reject: Annotated[
        list[int] | None, typer.Option(help="An entry of someone else. May be repeated.")
    ] = None,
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
    zone: options.ZoneOption = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Re-rank by shared neighbours.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="QAConv: score every entry.")] = False,
    rate: options.RateOption = DEFAULT_RATE,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Rank a gallery's entries by likeness to a person. Crops and entries make one query."""
    images, confirmed, rejected = images or [], entry or [], reject or []
    if not (images or confirmed):
        raise typer.BadParameter("give a picture of the person, or --entry")
    if (box is not None) + (person is not None) > (len(images) == 1):
        raise ReidError("give one picture with either --box or --person, or else several crops")
    if (confirmed or rejected) and any(str(p).isdigit() and not p.exists() for p in images):
        raise typer.BadParameter("repeat the option for each entry, as in --entry 1 --entry 2")
    period = options.period(since, until, zone)
    where = Filter(in_camera or None, *period) if in_camera or any(period) else None
    refuse_overwriting([sheet, explain], [*images, gallery, model, detector])
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        if reid.manifest.matcher:
            print("Ranking with the model's QAConv matcher.", file=sys.stderr)
        reid.gallery.vectors(rejected)  # which names an entry that does not exist
        _report_unknown_cameras(reid.gallery, in_camera or [])
        pictures: list[Image] = [*images]
        if len(images) == 1:
            crop = person_in(images[0], box, person, detector, sheet, device)
            pictures = [resize(crop, reid.manifest.size)]
        vectors, maps = features_of(reid, pictures)
        inquiry = Inquiry(
            reid.gallery,
            vectors,
            confirmed=confirmed,
            rejected=rejected,
            maps=maps,
            camera=camera,
            rerank=rerank,
            exact=exact,
            rate=rate,
        )
        if every:
            sightings = inquiry.sightings(where)
            matches = sightings.matches
            _report_omissions(sightings)
        else:
            matches = inquiry.matches(k, where, each_camera=0 if json else 1)[: 2 * k]
        best = matches or inquiry.matches(1, where)
        if explain or sheet:
            shown = crop if len(images) == 1 else _first_picture(reid.gallery, images, confirmed)
        if explain:
            from reid_sdk.visualize.match_regions import write_explanation

            write_explanation(reid, shown, matches, explain)
        if sheet:
            write_sheet([match_tiles(reid.gallery, shown, matches, zone_named(zone))], sheet)
        for path in filter(None, (explain, sheet)):
            print(f"Wrote {printable(str(path))}", file=sys.stderr)
    if json:
        print_json(matches)
    elif matches:
        print_matches(matches, zone_named(zone), grouped=not every)
    elif best:
        print_no_match(best[0])
        print("Search without --all to see the nearest. If one is the person, add its --entry.")
    else:
        print(f"No entries {'pass the filters' if where else 'to search'}.")


def print_matches(matches: Sequence[Match], zone: tzinfo = UTC, *, grouped: bool = True) -> None:
    """A rank is the match's place in `matches`, and so on a sheet."""
    ranks = {match.entry: rank for rank, match in enumerate(matches, 1)}
    rows = [
        {"rank": ranks[match.entry]}
        | {name: getattr(match, name) for name in COLUMNS}
        | {"offset": None if match.offset is None else player_time(match.offset)}
        | {"span": _span(match, zone), "source": match.source}
        for match in (by_person(matches) if grouped else matches)
    ]
    print_table(rows, zone)
    if not any(match.confident for match in matches):
        print_no_match(matches[0])


def print_no_match(best: Match) -> None:
    """`--all` passes over a confident entry if its person fails, or is someone else."""
    why = "it passes alone, but its person does not" if best.confident else why_not(best)
    print(f"No confident match. The best, entry {best.entry}: {why}.")


def why_not(match: Match) -> str:
    if match.reason == "low score" and match.needed is not None:
        return f"{match.needed - match.score:.3f} short of the bar"
    return REASONS[match.reason]


def _first_picture(gallery: Gallery, images: list[Path], entries: list[int]) -> np.ndarray:
    if images:
        return decode(images[0])
    if thumbnail := next(filter(None, map(gallery.thumbnail, entries)), None):
        return decode(thumbnail)
    raise ReidError(f"entry {entries[0]} kept no picture to show")


def _span(match: Match, zone: tzinfo) -> str | None:
    """In a recording, where to play from and to. On a live camera, the times of day."""
    if match.first is None or match.last is None:
        return None
    if match.source is None and match.span:
        return "-".join(f"{moment.astimezone(zone):%H:%M:%S}" for moment in match.span)
    return f"{player_time(match.first)}-{player_time(match.last)}"


def _report_unknown_cameras(gallery: Gallery, names: list[str]) -> None:
    known = gallery.cameras() if names else {}
    for name in sorted({*checks.choices(names, "camera")} - {*known}):
        among = ", ".join(map(repr, known)) or "none"
        print(f"This gallery has no camera named {name!r}. It has {among}.", file=sys.stderr)


def _report_omissions(sightings: Sightings) -> None:
    if not sightings.complete:
        print("There may be more than one search can list: narrow it by time.", file=sys.stderr)
    if near := sightings.near:
        print(
            f"Possible matches under the bar: {len(near)}, led by entry {near[0].entry}. "
            "They may be strangers: to see them, search with -k and without --all. "
            f"If that is the person, add --entry {near[0].entry}.",
            file=sys.stderr,
        )

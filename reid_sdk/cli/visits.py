"""`reid visits`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import Gallery
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import printable
from reid_sdk.io.outputs import refuse_overwriting
from reid_sdk.io.tables import write_csv
from reid_sdk.video.frames import player_time
from reid_sdk.visits import Every, Visits, count_visits, plot_visits, visits_csv

MOST_LISTED = 50


def visits(
    gallery: options.GalleryOption,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    zone: options.ZoneOption = None,
    in_camera: options.InCameraOption = None,
    every: Annotated[Every | None, typer.Option(help="By default, as suits the period.")] = None,
    min_seconds: Annotated[float, typer.Option(help="Leave out people in view for less.")] = 0,
    json: options.JsonOption = False,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each person here.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the counts here.")] = None,
) -> None:
    """Count the different people in indexed recordings: when, how long, and where they went."""
    refuse_overwriting([csv, plot], [gallery])
    period = options.period(since, until, zone)
    with Gallery(gallery, create=False) as opened:
        found = count_visits(
            opened,
            *period,
            cameras=in_camera or None,
            zone=zone,
            every=every,
            min_seconds=min_seconds,
        )
    if plot:
        plot_visits(found, plot)
    if csv:
        write_csv(csv, visits_csv(found))
    (print_json if json else _print_visits)(found)
    for note in [*found.notes, *(f"Wrote {path}" for path in (plot, csv) if path)]:
        print(printable(note), file=sys.stderr)


def _print_visits(found: Visits) -> None:
    print(f"Different people: {found.visitors:,}")
    if found.median_seconds is not None:
        print(f"Median time in view: {player_time(found.median_seconds)}")
    people = [
        {name: getattr(one, name) for name in ("person", "name", "first", "last", "visits")}
        | {"in view": player_time(one.seconds), "cameras": " > ".join(one.cameras) or None}
        for one in found.people[:MOST_LISTED]
    ]
    intervals = [{found.every: one.start, "people": one.people} for one in found.intervals]
    busy = [row for row in intervals if row["people"]]
    for rows in filter(None, [people, busy, [*map(asdict, found.moves)]]):
        print()
        print_table(rows)
        if rows is people and found.visitors > MOST_LISTED:
            print(f"These are the first {MOST_LISTED}. --csv and --json have everyone.")

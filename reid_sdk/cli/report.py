"""`reid report`."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.cli import options
from reid_sdk.cli.run import printable
from reid_sdk.investigation.report import MOST_ENTRIES, TITLE, Report
from reid_sdk.io.outputs import refuse_overwriting


def report(
    gallery: options.GalleryOption,
    out: Annotated[Path, typer.Option(help="An .html or .csv file, or a .zip of both and clips.")],
    entries: Annotated[
        list[int] | None, typer.Argument(help="From the entry column of reid search.")
    ] = None,
    person: Annotated[
        list[str] | None, typer.Option(help="Every entry of this ID or name. May be repeated.")
    ] = None,
    query: Annotated[Path | None, typer.Option(help="Show this picture of who was sought.")] = None,
    title: Annotated[str, typer.Option(help="The report's heading.")] = TITLE,
    zone: options.ZoneOption = None,
    whole: Annotated[bool, typer.Option("--whole", help="Clips of whole appearances.")] = False,
) -> None:
    """Write chosen matches as a report with pictures, cameras and times, or with clips too."""
    if not (entries or person):
        raise ReidError("give the entries to report, or --person")
    refuse_overwriting([out], [gallery, query])
    with Gallery(gallery, create=False) as opened:
        named = (int(one) if re.fullmatch(r"\d{1,18}", one) else one for one in person or ())
        people = Filter(people=[opened.person(who).person for who in named])
        own = [entry.entry for entry in opened.entries(people, limit=MOST_ENTRIES + 1)]
        made = Report(opened, [*(entries or ()), *own], zone=zone, title=title, query=query)
        made.save(out, whole=whole)
        owners = {entry: opened.entry(entry).person for entry in entries or ()}
    notes = [f"Entry {entry} has no footage: {why}" for entry, why in made.problems.items()]
    if len({*owners.values()} - {None}) > 1:
        whose = ", ".join(f"{entry} is person {who}" for entry, who in owners.items() if who)
        notes.append(
            f"These entries may show different people: {whose}. "
            "Check that they are from the search's entry column, and are not ranks."
        )
    for note in (*notes, f"Wrote {out}"):
        print(printable(note), file=sys.stderr)

"""`reid gallery`: looking after a gallery."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from reid_sdk import Filter, Gallery, reembedding
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.people import print_erasure
from reid_sdk.cli.run import new_app, printable
from reid_sdk.errors import ReidError
from reid_sdk.gallery import Entry, Person
from reid_sdk.gallery.exchange import exported_model
from reid_sdk.gallery.records import Kind, Who
from reid_sdk.io.zones import zone_named

app = new_app("List, change, copy and convert what a gallery holds.")

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
WhoArgument = Annotated[str, typer.Argument(help="A name, or id:N for a person's ID.")]
After = Annotated[int, typer.Option(min=0, max=2**62, help="Start after this ID.")]
Limit = Annotated[int, typer.Option(min=1, max=2**62, help="The most rows to show.")]


@app.command()
def info(gallery: options.GalleryOption) -> None:
    """Show the gallery's model, and its entries by camera."""
    with Gallery(gallery, create=False) as opened:
        print(f"{len(opened)} entries, by {printable(str(opened.model))}")
        print_table([{"camera": name, "entries": n} for name, n in opened.cameras().items()])


@app.command("list")
def list_people(
    gallery: options.GalleryOption,
    after: After = 0,
    limit: Limit = 1000,
    every: Annotated[
        bool, typer.Option("--all", help="Also the unnamed people whom indexing found.")
    ] = False,
    zone: options.ZoneOption = None,
    json: options.JsonOption = False,
) -> None:
    """List named and tracked people."""
    with Gallery(gallery, create=False) as opened:
        people = opened.people(indexed=None if every else False, after=after, limit=limit + 1)
        _print_page(people, limit, zone, json=json)
        if not every and opened.people(indexed=True, limit=1):
            typer.echo("Add --all for the unnamed people whom indexing found.", err=True)


@app.command()
def entries(
    gallery: options.GalleryOption,
    who: Annotated[str | None, typer.Option(help="Only this name, or id:N.")] = None,
    in_camera: options.InCameraOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    zone: options.ZoneOption = None,
    after: After = 0,
    limit: Limit = 1000,
    json: options.JsonOption = False,
) -> None:
    """List entries."""
    period = options.period(since, until, zone)
    with Gallery(gallery, create=False) as opened:
        where = Filter(in_camera or None, *period, people=_people(opened, who))
        _print_page(opened.entries(where, after=after, limit=limit + 1), limit, zone, json=json)


@app.command()
def rename(who: WhoArgument, name: str, gallery: options.GalleryOption) -> None:
    """Give a person a name, or another one."""
    with Gallery(gallery, create=False) as opened:
        opened.rename(_who(who), name)
    print(f"Renamed to {printable(name)}.")


@app.command()
def merge(who: WhoArgument, into: WhoArgument, gallery: options.GalleryOption) -> None:
    """Move one person's entries to another."""
    with Gallery(gallery, create=False) as opened:
        print(f"Merged into person {opened.merge(_who(who), _who(into))}.")


@app.command()
def expire(
    age: Annotated[str, typer.Argument(help="With its unit, as in 30d, 12h, 90m or 45s.")],
    gallery: options.GalleryOption,
    kind: Annotated[Kind | None, typer.Option(help="Only entries of this kind.")] = None,
) -> None:
    """Erase the entries that were added longer ago than AGE."""
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", age)):
        raise ReidError(f"{age!r} is not an age: give a number and a unit, as in 30d or 12h")
    with Gallery(gallery, create=False) as opened:
        where = Filter(kinds=[kind] if kind else None)
        print_erasure(opened.expire(float(parts[1]) * SECONDS[parts[2]], where))


@app.command()
def backup(
    target: Annotated[str, typer.Argument(help="A new file, or an empty database's URL.")],
    gallery: options.GalleryOption,
) -> None:
    """Copy the gallery whole, with its IDs. The copy is itself a gallery."""
    with Gallery(gallery, create=False) as opened:
        opened.backup(target)
    print("Copied. Forgetting someone later does not reach this copy.")


@app.command()
def export(
    file: Path,
    gallery: options.GalleryOption,
    who: Annotated[str | None, typer.Option(help="Only this name, or id:N.")] = None,
) -> None:
    """Write entries as JSON Lines."""
    with Gallery(gallery, create=False) as opened:
        print(f"Exported {opened.export_to(file, Filter(people=_people(opened, who)))} entries.")


@app.command("import")
def import_file(file: Path, gallery: options.GalleryOption) -> None:
    """Add an export's entries, except those that the gallery holds already."""
    with Gallery(gallery, exported_model(file)) as opened:
        print(f"Imported {opened.import_from(file)} entries.")


@app.command()
def reembed(
    gallery: options.GalleryOption,
    model: Annotated[str, typer.Option(help="The new model's file or name.")],
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Erase entries whose pictures are gone.")
    ] = False,
    device: options.DeviceOption = "auto",
) -> None:
    """Convert the gallery to another model, all at once or not at all."""
    with tqdm(unit="entry", disable=None) as bar:
        kept, dropped = reembedding.reembed(
            gallery, model, drop_missing=drop_missing, device=device, progress=bar.update
        )
    print(f"Re-embedded {kept} entries, and dropped {dropped}.")


def _who(text: str) -> Who:
    return int(text[3:]) if re.fullmatch(r"id:\d{1,18}", text) else text


def _people(gallery: Gallery, who: str | None) -> list[int] | None:
    return None if who is None else [gallery.person(_who(who)).person]


def _print_page(
    records: Sequence[Person | Entry], limit: int, zone: str | None, *, json: bool
) -> None:
    rows = [{f.name: getattr(r, f.name) for f in fields(r)} for r in records[:limit]]
    if json:
        print_json(rows)
    else:
        print_table(rows, zone_named(zone))
    if len(records) > limit:
        typer.echo(f"There are more: add --after {next(iter(rows[-1].values()))}", err=True)

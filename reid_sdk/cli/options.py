"""Options that several commands share."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from reid_sdk.errors import ReidError
from reid_sdk.gallery.checks import TypedTime, time_in
from reid_sdk.io.zones import zone_named

PERIOD = "With --zone, a date or a local time will do."


def parse_time(text: str) -> datetime:
    try:
        return TypeAdapter(TypedTime).validate_python(text)
    except ValidationError as error:
        raise typer.BadParameter(
            f"{text!r}: give a time with its zone, as in 2026-05-01T14:30+02:00, or Unix seconds"
        ) from error


def period(
    since: str | None, until: str | None, zone: str | None
) -> tuple[datetime | None, datetime | None]:
    if since and since == until and re.fullmatch(r"\d{4}-\d\d-\d\d", since):
        raise typer.BadParameter("a date is its 00:00, so for one day give the next as --until")
    try:
        zone_named(zone)
        return time_in(since, zone), time_in(until, zone)
    except ReidError as error:
        raise typer.BadParameter(str(error)) from error


ModelOption = Annotated[
    str | None,
    typer.Option(help="A model file or name. By default the gallery's own, or the bundled one."),
]
GalleryOption = Annotated[
    str, typer.Option(envvar="REID_GALLERY", help="A SQLite file or a postgresql:// URL.")
]
DeviceOption = Annotated[str, typer.Option(help="Where the model runs; see reid doctor.")]
CameraOption = Annotated[str | None, typer.Option(help="The camera that took these pictures.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
RateOption = Annotated[float, typer.Option(help="The most that strangers may pass, as a share.")]
PoolOption = Annotated[bool, typer.Option("--pool", help="The pictures are one person: one query.")]
TimeOption = Annotated[
    datetime | None,
    typer.Option(parser=parse_time, metavar="TIME", help="When the pictures were taken."),
]
SinceOption = Annotated[str | None, typer.Option(metavar="TIME", help=f"Captured from. {PERIOD}")]
UntilOption = Annotated[str | None, typer.Option(metavar="TIME", help=f"Captured before. {PERIOD}")]
ZoneOption = Annotated[
    str | None,
    typer.Option(envvar="REID_ZONE", help="Show times in this zone, as in Europe/Paris, not UTC."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe. May be repeated."),
]
InCameraOption = Annotated[
    list[str] | None, typer.Option(help="Only entries from this camera. May be repeated.")
]

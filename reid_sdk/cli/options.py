"""Options that several commands share."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from reid_sdk.gallery import Filter
from reid_sdk.gallery.checks import TypedTime


def parse_time(text: str) -> datetime:
    try:
        return TypeAdapter(TypedTime).validate_python(text)
    except ValidationError as error:
        raise typer.BadParameter(
            f"{text!r}: give a time with its zone, as in 2026-05-01T14:30+02:00, or Unix seconds"
        ) from error


def _time(description: str) -> object:
    return typer.Option(parser=parse_time, metavar="TIME", help=description)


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
TimeOption = Annotated[datetime | None, _time("When the pictures were taken.")]
SinceOption = Annotated[datetime | None, _time("Only entries captured from this time.")]
UntilOption = Annotated[datetime | None, _time("Only entries captured before this time.")]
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


def entry_filter(
    cameras: list[str] | None, since: datetime | None, until: datetime | None
) -> Filter | None:
    return Filter(cameras or None, since, until) if cameras or since or until else None

"""Chosen entries as something to hand over: one HTML file, CSV, or both with clips in a ZIP."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo
from html import escape
from pathlib import Path, PureWindowsPath
from typing import Literal, get_args
from zipfile import ZipFile

import numpy as np

from reid_sdk.errors import ReidError
from reid_sdk.gallery import Entry, Gallery, checks
from reid_sdk.gallery.sightings import time_order
from reid_sdk.images import Image, Size, decode, encode_jpeg, resize
from reid_sdk.images.resize import shrink
from reid_sdk.investigation.footage import Footage, FootageError
from reid_sdk.io.files import replacing
from reid_sdk.io.tables import CSV_ENCODING, csv_text
from reid_sdk.io.zones import zone_named
from reid_sdk.video.frames import VideoError, player_time

Format = Literal["html", "csv", "zip"]

MOST_ENTRIES = 200
TITLE = "Sightings"
CAUTION = "These were matched by clothes and build. They are leads, and are no proof of identity."
COLUMNS = ("number", "entry", "person", "name", "camera", "first", "last", "zone", "file")
OFFSETS = ("first_offset", "last_offset")
CROP_HEIGHT, STILL_SIDE = 256, 800
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { max-width: 1000px; margin: 24px auto; padding: 0 16px; font: 15px/1.4 system-ui, sans-serif }
body, td { overflow-wrap: anywhere }
section { padding: 4px 0 16px; border-top: 1px solid #ccc; break-inside: avoid }
section div { display: flex; flex-wrap: wrap; align-items: start; gap: 12px }
h2 { font-size: 17px } img { max-width: 100%; max-height: 256px } table { flex: 1 1 240px }
img[alt="The scene"] { max-height: 400px }
th { width: 6em; color: #555; font-weight: 400; text-align: left; vertical-align: top }
</style>"""


@dataclass(frozen=True)
class Sighting:
    number: int
    entry: Entry
    span: tuple[datetime, datetime] | tuple[None, None]  # in the report's zone

    @property
    def file(self) -> str | None:
        """Without its folders, which are no business of whoever is sent this."""
        return self.entry.source and PureWindowsPath(self.entry.source).name

    @property
    def offsets(self) -> tuple[float | None, float | None]:
        entry = self.entry
        return (entry.offset, entry.offset) if entry.first is None else (entry.first, entry.last)


class Report:
    """Entries in order of time. `problems` gathers the footage that could not be shown."""

    def __init__(
        self,
        gallery: Gallery,
        entries: Collection[int],
        *,
        zone: str | tzinfo | None = None,
        title: str = TITLE,
        query: Image | None = None,
    ) -> None:
        ids = dict.fromkeys(checks.ids(entries, "an entry"))
        if not 0 < len(ids) <= MOST_ENTRIES:
            raise ReidError(f"a report holds 1 to {MOST_ENTRIES} entries, not {len(ids):,}")
        self._gallery, self._zone, self._title = gallery, zone_named(zone), title
        self._query = None if query is None else shrink(decode(query), STILL_SIDE)
        ordered = enumerate(sorted(map(gallery.entry, ids), key=time_order), 1)
        self._sightings = [Sighting(at, entry, self._span(entry)) for at, entry in ordered]
        self.problems: dict[int, str] = {}  # by entry

    def csv(self) -> str:
        def row(one: Sighting) -> tuple[object, ...]:
            who = one.number, one.entry.entry, one.entry.person, one.entry.name, one.entry.camera
            return *who, *one.span, str(self._zone), one.file, *one.offsets

        return csv_text(COLUMNS + OFFSETS, map(row, self._sightings))

    def html(self, clips: Collection[int] = ()) -> str:
        """It loads nothing and runs nothing. `clips` are the numbers that have one beside it."""
        title, made = escape(self._title), _moment(datetime.now(self._zone))
        parts = [
            f"{HEAD}<title>{title}</title><h1 dir=auto>{title}</h1>",
            f"<p>Times are in {escape(str(self._zone))}. Made {made}.<br>{CAUTION}</p>",
        ]
        if self._query is not None:
            parts.append(
                f"<section><h2>Looking for</h2>{_image(self._query, 'The query')}</section>"
            )
        parts += [self._section(one, has_clip=one.number in clips) for one in self._sightings]
        return "\n".join(parts)

    def zip(self, *, whole: bool = False) -> bytes:
        """The other two, and a clip of each appearance: its best moment, or the `whole` of it."""
        clips = []
        with ZipFile(data := io.BytesIO(), "w") as archive:
            for one in self._sightings:
                if one.entry.kind == "indexed" and one.entry.offset is not None:
                    try:
                        clip = Footage(self._gallery, one.entry).clip(whole=whole)
                    except (FootageError, VideoError) as error:
                        self.problems[one.entry.entry] = str(error)
                    else:
                        archive.writestr(_clip_name(one.number), clip)
                        clips.append(one.number)
            archive.writestr("report.html", self.html(clips))
            archive.writestr("sightings.csv", self.csv().encode(CSV_ENCODING))
        return data.getvalue()

    def encode(self, form: Format, *, whole: bool = False) -> bytes:
        if form == "zip":
            return self.zip(whole=whole)
        return self.csv().encode(CSV_ENCODING) if form == "csv" else self.html().encode()

    def save(self, path: str | Path, *, whole: bool = False) -> None:
        """In the format that its name ends with."""
        for form in get_args(Format):
            if Path(path).suffix.lower() == f".{form}":
                with replacing(Path(path), private=True) as draft:
                    draft.write_bytes(self.encode(form, whole=whole))
                return
        raise ReidError(f"{path}: a report's name must end in .html, .csv or .zip")

    def _span(self, entry: Entry) -> tuple[datetime, datetime] | tuple[None, None]:
        if (span := entry.span) is None:
            return None, None
        first, last = (datetime.fromtimestamp(round(at.timestamp(), 3), self._zone) for at in span)
        return first, last

    def _section(self, one: Sighting, *, has_clip: bool) -> str:
        entry, (first, last) = one.entry, one.span
        pictures = "".join(_image(picture, alt) for alt, picture in self._pictures(entry).items())
        offsets = dict.fromkeys(player_time(at) for at in one.offsets if at is not None)
        problem = self.problems.get(entry.entry, "").replace(entry.source or "", one.file or "")
        facts = {
            "From" if first != last else "Time": _moment(first) if first else "Unknown",
            "Until": last and first != last and _moment(last),
            "Person": entry.name or (entry.person and f"Person {entry.person}"),
            "File": one.file,
            "In the file": one.file and " to ".join(offsets),
            "Entry": entry.entry,
            "No footage": problem,
        }
        rows = [f"<tr><th>{k}<td dir=auto>{escape(str(v))}" for k, v in facts.items() if v]
        if has_clip:
            rows.append('<tr><th>Clip<td><a href="{0}">{0}</a>'.format(_clip_name(one.number)))
        heading = f"<h2>{one.number}. {escape(entry.camera or 'Camera unknown')}</h2>"
        return f"<section>{heading}<div>{pictures}<table>{''.join(rows)}</table></div></section>"

    def _pictures(self, entry: Entry) -> dict[str, np.ndarray]:
        pictures = {}
        if thumbnail := self._gallery.thumbnail(entry.entry):
            pictures["The person"] = _in_true_shape(decode(thumbnail), entry)
        if entry.kind == "indexed" and entry.source:
            try:
                still = shrink(Footage(self._gallery, entry).still(), STILL_SIDE)
            except (FootageError, VideoError) as error:
                self.problems[entry.entry] = str(error)
            else:
                pictures["The person" if entry.offset is None else "The scene"] = still
        return pictures


def _in_true_shape(thumbnail: np.ndarray, entry: Entry) -> np.ndarray:
    """A thumbnail has the model's shape, whatever its box had."""
    if entry.box is None:
        return thumbnail
    x1, y1, x2, y2 = entry.box
    width = np.clip(round(CROP_HEIGHT * (x2 - x1) / max(1, y2 - y1)), 1, STILL_SIDE)
    return resize(thumbnail, Size(CROP_HEIGHT, int(width)))


def _image(picture: np.ndarray, alt: str) -> str:
    return (
        f'<img alt="{alt}" src="data:image/jpeg;base64,{b64encode(encode_jpeg(picture)).decode()}">'
    )


def _moment(time: datetime) -> str:
    return time.isoformat(" ", "seconds")


def _clip_name(number: int) -> str:
    return f"clips/{number:03}.mp4"

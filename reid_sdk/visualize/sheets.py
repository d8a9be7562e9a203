"""Contact sheets: rows of captioned pictures."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from reid_sdk.errors import ReidError
from reid_sdk.gallery import Gallery, Match
from reid_sdk.images import Image, Size, decode, resize
from reid_sdk.io.files import replacing
from reid_sdk.video.frames import player_time
from reid_sdk.visualize.fonts import for_pillow

TILE = Size(224, 112)
GAP, LINE, CAPTION_LINES = 12, 14, 7
COLUMNS, MAX_TILES = 11, 2_000
TALLEST_WEBP = 16_383  # pixels
TIME = "%Y-%m-%d\n%H:%M:%S %Z"
PAPER, BLANK, INK, FAINT = "#ffffff", "#e8eaed", "#202124", "#5f6368"
QUERY, CONFIDENT = "#1a73e8", "#188038"


class Tile(NamedTuple):
    picture: np.ndarray | None  # BGR
    caption: Sequence[str] = ()
    frame: str | None = None  # a colour


def match_tiles(
    gallery: Gallery, query: Image, matches: Sequence[Match], zone: tzinfo = UTC
) -> list[Tile]:
    """The query, and then its matches, with the confident ones framed in green."""
    verdict = "" if any(match.confident for match in matches) else "no confident match"
    tiles = [Tile(decode(query), ["query", verdict], QUERY)]
    for rank, match in enumerate(matches, 1):
        thumbnail = gallery.thumbnail(match.entry)
        details = [
            f"{rank}.  {match.score:.2f}{'  confident' if match.confident else ''}",
            f"entry {match.entry}",
            match.name or (match.source and Path(match.source).name),
            None if match.offset is None else f"at {player_time(match.offset)}",
            match.camera,
            *(match.time.astimezone(zone).strftime(TIME).split("\n") if match.time else ()),
        ]
        picture = decode(thumbnail) if thumbnail else None
        frame = CONFIDENT if match.confident else None
        tiles.append(Tile(picture, [detail for detail in details if detail], frame))
    return tiles


def write_sheet(rows: Sequence[Sequence[Tile]], path: Path, title: str = "") -> None:
    """A row that is too long wraps."""
    if sum(map(len, rows)) > MAX_TILES:
        raise ReidError(f"a sheet holds at most {MAX_TILES} pictures: ask for fewer matches")
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise ReidError(f"{path}: a sheet's name must end in .png, .jpg or .webp")
    lines = [row[at : at + COLUMNS] for row in rows for at in range(0, len(row), COLUMNS)]
    across, down = TILE.width + GAP, TILE.height + CAPTION_LINES * LINE + GAP
    top = GAP + (2 * LINE if title else 0)
    size = GAP + across * max(map(len, lines), default=1), top + down * len(lines)
    if size[1] > TALLEST_WEBP and path.suffix.lower() == ".webp":
        raise ReidError(f"{path}: the sheet is too tall for WebP: write a .png or a .jpg")
    sheet = PIL.Image.new("RGB", size, PAPER)
    pen, (title, font) = ImageDraw.Draw(sheet), for_pillow(title, 15)
    pen.text((GAP, GAP), title, INK, font)
    for y, line in enumerate(lines):
        for x, tile in enumerate(line):
            left, upper = GAP + x * across, top + y * down
            box = (left, upper, left + TILE.width - 1, upper + TILE.height - 1)
            pen.rectangle(box, BLANK)
            if tile.picture is not None:
                sheet.paste(PIL.Image.fromarray(resize(tile.picture, TILE)[..., ::-1]), box[:2])
            if tile.frame:
                pen.rectangle(box, outline=tile.frame, width=3)
            for at, text in enumerate(tile.caption[:CAPTION_LINES]):
                place = left, upper + TILE.height + 3 + at * LINE
                text, font = for_pillow(text, 11)
                pen.text(place, _fit(text, font), FAINT if at else tile.frame or INK, font)
    with replacing(path, private=True) as draft:
        sheet.save(draft)


def _fit(text: str, font: ImageFont.FreeTypeFont) -> str:
    text = text[:40]
    while font.getlength(text) > TILE.width + GAP / 2:
        text = text[:-2] + "…"
    return text

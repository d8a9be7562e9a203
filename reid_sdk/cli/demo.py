"""`reid demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli.search import print_matches
from reid_sdk.images import encode_jpeg
from reid_sdk.images.figures import draw_figure
from reid_sdk.indexing import index_images
from reid_sdk.visualize.sheets import match_tiles, write_sheet

PEOPLE = 24
CAMERAS = ("door", "hall", "yard")
SOUGHT = (0, 1, PEOPLE)  # the last is on no camera


def demo(
    out: Annotated[Path, typer.Option(help="A folder to write in.")] = Path("reid-demo"),
) -> None:
    """Index and search drawn figures with the bundled model, and write a contact sheet."""
    print("This demo uses figures that it draws itself. They show the steps, and not the accuracy.")
    files = [
        (_draw(out / "crops" / name / f"figure-{person:02}.jpg", person, camera), name)
        for camera, name in enumerate(CAMERAS)
        for person in range(PEOPLE)
    ]
    queries = [_draw(out / f"query-{person:02}.jpg", person, len(CAMERAS)) for person in SOUGHT]
    with ReIdentifier() as reid:
        print(f"Indexed {index_images(reid, files).added} crops from {len(CAMERAS)} cameras.")
        results = list(zip(queries, reid.search(queries, k=6), strict=True))
        rows = [match_tiles(reid.gallery, query, matches) for query, matches in results]
    write_sheet(
        rows, out / "sheet.png", "Drawn figures. The last query is of nobody in the gallery."
    )
    print(f"\nMatches for {queries[0]}, from a fourth camera:")
    print_matches(results[0][1])
    print(f"\nContact sheet: {out / 'sheet.png'}")
    print("\nThe same for your own folder of crops:")
    print("  reid index my-crops --gallery people.db")
    print("  reid search someone.jpg --gallery people.db --sheet matches.png")


def _draw(path: Path, person: int, camera: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jpeg(draw_figure(person, camera)))
    return path

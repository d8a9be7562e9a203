"""`reid demo`."""

from __future__ import annotations

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk.cli.output import print_table
from reid_sdk.cli.search import print_matches
from reid_sdk.demo import follow_footage, search_crops

ON_YOUR_OWN = """
The same on your own crops and videos:
  reid index my-crops --gallery people.db
  reid search someone.jpg --gallery people.db --sheet matches.png
  reid track door.mp4 yard.mp4 --out people.jsonl --video people.mp4"""


def demo(
    out: Annotated[Path, typer.Option(help="A folder to write in.")] = Path("reid-demo"),
) -> None:
    """Search drawn crops, follow drawn people across two cameras, and report on one of them."""
    print("This demo uses figures that it draws itself. They show the steps, and not the accuracy.")
    query, matches, sheet = search_crops(out)
    print(f"\nMatches for {query}, among crops from three other cameras:")
    print_matches(matches)
    if not find_spec("av"):
        print(f"{ON_YOUR_OWN}\n\nContact sheet: {sheet}")
        print("The rest of the demo needs video: pip install '.[video,serve]', and run it again.")
        return
    print("\nTracking drawn people across two cameras, with Ana enrolled from one picture.")
    print("Their boxes are given, so no detector is downloaded.", flush=True)
    followed = follow_footage(out)
    rows = [
        {"person": one.person, "name": one.name, "cameras": " > ".join(one.cameras)}
        for one in followed.summary.visitors()
    ]
    print_table(rows)
    print(f"\nIndexed both videos, which hold {followed.visitors} different people. Ana is in:")
    print_matches(followed.sightings)
    print(f"{ON_YOUR_OWN}\n\nContact sheet:    {sheet}")
    print(f"Annotated videos: {', '.join(map(str, followed.videos))}")
    print(f"Report:           {followed.report}")
    print(f"\nOpen the page, and drop {followed.query} on it:")
    print(f"  reid serve --gallery {shlex.quote(str(followed.gallery))}")

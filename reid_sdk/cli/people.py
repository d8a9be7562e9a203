"""`reid enroll`, `reid identify` and `reid forget`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import Gallery, Match, ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_skipped, print_table
from reid_sdk.cli.run import printable
from reid_sdk.errors import ImageError, ReidError
from reid_sdk.gallery import Erasure
from reid_sdk.images import find_images
from reid_sdk.matching.open_set import DEFAULT_RATE

Pictures = Annotated[list[Path], typer.Argument(help="Crops, or folders of them.")]


def enroll(
    name: str,
    paths: Pictures,
    gallery: options.GalleryOption,
    camera: options.CameraOption = None,
    time: options.TimeOption = None,
    keep_pictures: Annotated[bool, typer.Option(help="Lets a later model re-embed them.")] = True,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Add pictures of a named person to a gallery."""
    files = _files(paths)
    with ReIdentifier(model, device=device, gallery=gallery) as reid:
        person = reid.enroll(name, files, camera=camera, time=time, keep_pictures=keep_pictures)
    print(f"Enrolled {len(files)} pictures of {printable(name)}, person {person}.")


def identify(
    paths: Pictures,
    gallery: options.GalleryOption,
    camera: options.CameraOption = None,
    pool: options.PoolOption = False,
    rate: options.RateOption = DEFAULT_RATE,
    json: options.JsonOption = False,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Name the enrolled person in each picture, or say that they are unknown."""
    files = _files(paths)
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        if pool:  # its one answer goes with the first file
            answers = [(files[0], reid.identify(files, camera=camera, pool=True, rate=rate)[0])]
        elif not (answers := list(_identify_each(reid, files, set(paths), camera, rate))):
            raise ImageError("none of the files could be read")
    if json:
        print_json([{"image": printable(str(file)), "match": match} for file, match in answers])
    else:
        print_table(
            [
                {"image": file, "name": m.name if m else "(unknown)", "score": m and m.score}
                for file, m in answers
            ]
        )


def forget(
    gallery: options.GalleryOption,
    name: Annotated[str | None, typer.Argument()] = None,
    person: Annotated[int | None, typer.Option(help="A person's ID, instead of a name.")] = None,
    entry: Annotated[list[int] | None, typer.Option(help="An entry's ID. May be repeated.")] = None,
) -> None:
    """Erase a person, or single entries, from a gallery for good."""
    who = person if name is None else name
    if [name, person, entry or None].count(None) != 2:
        raise ReidError("give one of a name, --person ID or --entry ID")
    with Gallery(gallery, create=False) as opened:
        opened.vectors(entry or [])  # which names an entry that does not exist
        print_erasure(opened.erase(entry or []) if who is None else opened.forget(who))


def print_erasure(erasure: Erasure) -> None:
    print(f"Erased {erasure.entries} entries and {erasure.people} people.")
    if erasure.sources:
        print("These files would bring them back if they were added again:")
        print(*(f"  {printable(source)}" for source in erasure.sources), sep="\n")


def _identify_each(
    reid: ReIdentifier, files: list[Path], named: set[Path], camera: str | None, rate: float
) -> Iterator[tuple[Path, Match | None]]:
    """A broken picture is skipped, unless it was `named` and not just found in a folder."""
    for batch in reid.embedder.batches(files, keep_going=True):
        maps = batch.outputs[1] if reid.manifest.matcher else None
        matches = reid.gallery.identify(batch.vectors, camera=camera, rate=rate, maps=maps)
        for at, (file, match) in enumerate(zip(files[batch.rows], matches, strict=True)):
            if at not in batch.failures:
                yield file, match
            elif file in named:
                raise batch.failures[at]
            else:
                print_skipped(batch.failures[at])


def _files(paths: list[Path]) -> list[Path]:
    if files := [file for path in paths for file in find_images(path)]:
        return files
    raise ImageError(f"no pictures in {', '.join(map(str, paths))}")

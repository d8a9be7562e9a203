"""`reid enroll`, `reid identify` and `reid forget`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk import Gallery, Match, ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_skipped, print_table, print_terms
from reid_sdk.cli.run import printable
from reid_sdk.cli.screenshots import BoxOption, PersonOption, person_in
from reid_sdk.cli.search import why_not
from reid_sdk.cli.video_options import DetectorOption
from reid_sdk.errors import ImageError, ReidError
from reid_sdk.gallery import Erasure
from reid_sdk.images import decode, find_images, resize
from reid_sdk.images.scenes import is_scene
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.video.detectors import DEFAULT

Pictures = Annotated[list[Path], typer.Argument(help="Crops, folders of them, or one scene.")]


def enroll(
    name: str,
    paths: Pictures,
    gallery: options.GalleryOption,
    camera: options.CameraOption = None,
    time: options.TimeOption = None,
    keep_pictures: Annotated[bool, typer.Option(help="Lets a later model re-embed them.")] = True,
    box: BoxOption = None,
    person: PersonOption = None,
    detector: DetectorOption = DEFAULT,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Add pictures of a named person to a gallery."""
    files = _files(paths)
    crop = _in_scene(paths, box, person, detector, device)
    with ReIdentifier(model, device=device, gallery=gallery) as reid:
        print_terms(reid, model)
        pictures = files if crop is None else resize(crop, reid.manifest.size)
        who = reid.enroll(name, pictures, camera=camera, time=time, keep_pictures=keep_pictures)
    print(f"Enrolled {len(files)} pictures of {printable(name)}, person {who}.")


def identify(
    paths: Pictures,
    gallery: options.GalleryOption,
    camera: options.CameraOption = None,
    pool: options.PoolOption = False,
    rate: options.RateOption = DEFAULT_RATE,
    box: BoxOption = None,
    person: PersonOption = None,
    detector: DetectorOption = DEFAULT,
    json: options.JsonOption = False,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Name the enrolled person in each picture, or say that they are unknown."""
    files = _files(paths)
    crop = _in_scene(paths, box, person, detector, device)
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        if pool or crop is not None:  # its one answer goes with the first file
            pictures = files if crop is None else resize(crop, reid.manifest.size)
            answers = [(files[0], reid.nearest(pictures, camera=camera, pool=pool, rate=rate)[0])]
        elif not (answers := list(_identify_each(reid, files, set(paths), camera, rate))):
            raise ImageError("none of the files could be read")
    if json:
        print_json([_record(file, match) for file, match in answers])
    else:
        print_table([_row(file, match) for file, match in answers])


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


def _record(file: Path, nearest: Match | None) -> dict[str, object]:
    match = nearest if nearest and nearest.confident else None
    return {"image": printable(str(file)), "match": match, "nearest": nearest}


def _row(file: Path, match: Match | None) -> dict[str, object]:
    missed = match if match and not match.confident else None
    return {
        "image": file,
        "name": match.name if match and match.confident else "(unknown)",
        "score": match and match.score,
        "nearest": missed and missed.name,
        "why not": missed and why_not(missed),
    }


def _in_scene(
    paths: list[Path], box: str | None, person: int | None, detector: str, device: str
) -> np.ndarray | None:
    """The person who is meant, if `paths` is one whole scene."""
    chosen = (box is not None) + (person is not None)
    single = len(paths) == 1 and paths[0].is_file()
    if chosen > single:
        raise ReidError("give one picture with either --box or --person, or else crops")
    if single and (chosen or is_scene(decode(paths[0]))):
        return person_in(paths[0], box, person, detector, None, device)
    return None


def _identify_each(
    reid: ReIdentifier, files: list[Path], named: set[Path], camera: str | None, rate: float
) -> Iterator[tuple[Path, Match | None]]:
    """A broken picture is skipped, unless it was `named` and not just found in a folder."""
    for batch in reid.embedder.batches(files, keep_going=True, people=True):
        maps = batch.outputs[1] if reid.manifest.matcher else None
        matches = reid.gallery.nearest(batch.vectors, camera=camera, rate=rate, maps=maps)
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

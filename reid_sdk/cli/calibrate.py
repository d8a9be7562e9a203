"""`reid calibrate`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from tqdm import tqdm

from reid_sdk import Gallery, ReIdentifier
from reid_sdk.calibrating import SiteCalibration, SitePeople, calibrate_site
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_table, print_terms
from reid_sdk.cli.run import printable
from reid_sdk.datasets import read_dataset
from reid_sdk.errors import ModelError, ReidError
from reid_sdk.extras import needs_extra
from reid_sdk.images import find_images
from reid_sdk.io.outputs import refuse_overwriting
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.model import ModelFile, check_destination
from reid_sdk.model.file import released_calibrations
from reid_sdk.video import files as videos
from reid_sdk.video.detectors import DEFAULT
from reid_sdk.visualize.plots import plotting

ONE_CAMERA = (
    "Warning: the data names no cameras, or shows nobody on two of them. People were found on the "
    "camera that enrolled them, so expect to find far fewer across cameras."
)
FITTING = "Fitting, on these pictures and on spoilt copies of them. This can take some minutes."
OWN_PEOPLE = (
    "These are the people that it was fitted on. For others, expect a smaller gain or none."
)


def calibrate(
    footage: Annotated[
        list[Path] | None, typer.Argument(help="Videos, or a gallery of indexed ones. No labels.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled crops: a folder or CSV.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the calibrated model here.")] = None,
    gallery: Annotated[str | None, typer.Option(help="Calibrate this gallery's own model.")] = None,
    rate: Annotated[
        float, typer.Option(help="The lowest rate that you will ask for.")
    ] = DEFAULT_RATE,
    plot: Annotated[Path | None, typer.Option(help="Write the trade-off curves here.")] = None,
    detector: video_options.DetectorOption = DEFAULT,
    detections: video_options.DetectionsOption = None,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Fit when `identify` says "unknown", on your own footage or labelled crops."""
    if not out and not gallery:
        raise ReidError("say where the calibration goes: --out FILE, --gallery G, or both")
    if (footage and data) or not (footage or data or gallery):
        raise ReidError("give either videos, a gallery of indexed ones, or --data LABELLED")
    if out:
        check_destination(out)
    refuse_overwriting([plot], [*(footage or ()), data, gallery, out])
    films = [film for path in footage or () for film in _videos(path)]
    indexed = str(footage[0]) if footage and not films else gallery
    if footage and not films and (len(footage) > 1 or _is_labelled(footage[0])):
        raise ReidError(f"no videos in {footage[0]}: for labelled crops, use --data")
    with ReIdentifier(model, device=device, gallery=gallery or indexed, create=False) as reid:
        if out and model is None:
            _spare_other_model(out, reid.gallery.model)
        if data:
            dataset = read_dataset(data)
            samples = dataset.query + dataset.gallery or dataset.train
            site = SitePeople.labelled(reid.embedder, samples)
        else:
            site = _in_footage(reid, films, indexed, detector, detections, device)
        if sys.stderr.isatty():
            print(FITTING, file=sys.stderr)
        result = calibrate_site(reid.gallery.model, site, rate, reid.embedder)
        if plot:
            _plot(result, plot)
        if out:
            result.model.save(out)
            print_terms(reid, model, always=True)
        if gallery:
            reid.gallery.keep_model(result.model)
    people, rate = site.people.max() + 1, min(rate, DEFAULT_RATE)
    print(f"Fitted on {len(site.samples)} pictures of {people} people. At a rate of {rate:g}:")
    print_table(
        [
            {"enrolled": change.enrolled}
            | {"strangers named": _change(change.before, change.after, 0)}
            | {"people found": _change(change.before, change.after, 1)}
            for change in result.changes
        ]
    )
    print(OWN_PEOPLE)
    if not result.across_cameras:
        print(ONE_CAMERA, file=sys.stderr)
    for path in filter(None, (plot, out)):
        print(f"Wrote {printable(str(path))}", file=sys.stderr)


def _spare_other_model(out: Path, calibrated: ModelFile) -> None:
    """It may be the only copy of an adapted model, which its owner meant to calibrate."""
    try:
        held = ModelFile.load(out).manifest.space
    except ModelError:
        return
    if held not in (calibrated.manifest.space, *released_calibrations()):
        raise ModelError(
            f"{out} holds another model than {calibrated.manifest.name!r}: "
            f"add --model {out} to calibrate that one, or give another --out"
        )


def _videos(path: Path) -> list[Path]:
    if path.is_dir() or path.suffix.lower() in videos.SUFFIXES:
        return list(find_images(path, videos.SUFFIXES))
    return []


def _is_labelled(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".csv"


def _in_footage(
    reid: ReIdentifier,
    films: list[Path],
    indexed: str | None,
    detector: str,
    detections: list[Path] | None,
    device: str,
) -> SitePeople:
    with needs_extra("video"):
        from reid_sdk.calibrating.footage import people_in_footage
        from reid_sdk.indexing.recordings import IndexOptions, index_recording
        from reid_sdk.video.recordings import Recording, prepare_recordings

    if not films:
        with Gallery(indexed, create=False) as gallery:
            return people_in_footage(reid, gallery)
    recordings = prepare_recordings([*map(Recording, films)], None, None, detections, None)
    chosen = IndexOptions(detector=detector, device=device)
    with ReIdentifier(reid.gallery.model, device=device) as scratch:
        for recording in tqdm(recordings, unit="video", leave=False, disable=None):
            index_recording(scratch, recording, chosen)
        return people_in_footage(reid, scratch.gallery)


def _change(before: tuple[float, float] | None, after: tuple[float, float], at: int) -> str:
    return f"{after[at]:.1f}%" + (f" (was {before[at]:.1f}%)" if before else "")


def _plot(result: SiteCalibration, path: Path) -> None:
    with plotting(path) as figure:
        axes = figure.subplots()
        for size, scored in result.curves.items():
            named, found = np.transpose([scored.rates(bar) for bar in np.linspace(-3, 3, 61)])
            axes.plot(named, found, label=f"{size} enrolled")
        axes.set(xlabel="Strangers named (%)", ylabel="Enrolled people found (%)")
        axes.set(xlim=(0, 25), ylim=(0, 101))
        axes.legend()

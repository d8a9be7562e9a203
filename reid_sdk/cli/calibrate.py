"""`reid calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_table
from reid_sdk.datasets import read_dataset
from reid_sdk.errors import ReidError
from reid_sdk.evaluation.models import extract, similarity
from reid_sdk.matching.calibration import DomainScores, fit_calibration, thin
from reid_sdk.matching.open_set import DEFAULT_RATE, lead_needed
from reid_sdk.model import check_destination
from reid_sdk.model.manifest import Calibration
from reid_sdk.visualize.plots import plotting


def calibrate(
    data: Annotated[Path, typer.Option(help="Labelled crops from your cameras: a folder or CSV.")],
    out: Annotated[Path | None, typer.Option(help="Write the calibrated model here.")] = None,
    gallery: Annotated[str | None, typer.Option(help="Calibrate this gallery's own model.")] = None,
    rate: Annotated[
        float, typer.Option(help="The lowest rate that you will ask for.")
    ] = DEFAULT_RATE,
    plot: Annotated[Path | None, typer.Option(help="Write the trade-off curves here.")] = None,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Fit when `identify` says "unknown", on your own labelled crops."""
    if not out and not gallery:
        raise ReidError("say where the calibration goes: --out FILE, --gallery G, or both")
    if out:
        check_destination(out)
    dataset = read_dataset(data)
    samples = thin(dataset.query + dataset.gallery or dataset.train)
    with ReIdentifier(model, device=device, gallery=gallery, create=False) as reid:
        features = extract(reid.embedder, samples)
        site = DomainScores.score(similarity(reid.manifest.matcher, features, features), samples)
        calibration = fit_calibration([site], drift=0, rate=rate)
        calibrated = reid.gallery.model.with_manifest(calibration=calibration)
        sizes = sorted({1, 3, calibration.sizes[-1]})
        found = {
            size: _found(site, calibration, size, [rate, *calibration.rates]) for size in sizes
        }
        if plot:
            _plot(calibration, {size: shares[1:] for size, shares in found.items()}, plot)
        if out:
            calibrated.save(out)
        if gallery:
            reid.gallery.keep_model(calibrated)
    print(f"Fitted on {len(samples)} pictures of {site.people} people. At a rate of {rate:g}:")
    print_table(
        [{"enrolled": size, "found": f"{shares[0]:.1f}%"} for size, shares in found.items()]
    )


def _found(
    site: DomainScores, calibration: Calibration, size: int, rates: list[float]
) -> list[float]:
    leads = site.true_leads(size)
    needed = [
        lead_needed(calibration, size, rate, (len(site.own) // site.people,)) for rate in rates
    ]
    return [100 * np.count_nonzero(leads >= lead) / max(1, len(leads)) for lead in needed]


def _plot(calibration: Calibration, found: dict[int, list[float]], path: Path) -> None:
    with plotting(path) as figure:
        axes = figure.subplots()
        for size, shares in found.items():
            axes.semilogx(100 * np.array(calibration.rates), shares, ".-", label=f"{size} enrolled")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="Strangers named (%)", ylabel="Enrolled people found (%)", ylim=(0, 101))
        axes.legend()

"""`reid models`."""

from __future__ import annotations

from typing import Annotated

import typer

from reid_sdk import catalogue
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.cli.run import new_app, printable
from reid_sdk.model.download import models_folder

app = new_app("List the models and detectors that have names, or download them.")

NOTES = """
Models: rank-1/mAP, as we measured it, or * as its maker did. The bundled model is scored in INT8,
and trained on the cameras of Market-1501 and CUHK03. Intel does not say what its models trained on.
Detectors: AP at an IoU of 0.5, as we measured it on three MOTChallenge videos. The makers' figures
are each on its own test set. Our yolox-nano is another export of the same network.
ms is processor time for a crop or a 1080p frame, on {processor}.
Downloads are kept in {folder}, which REID_MODELS sets."""


@app.callback(invoke_without_command=True)
def show(context: typer.Context, json: options.JsonOption = False) -> None:
    if context.invoked_subcommand:
        return
    models, detectors = catalogue.list_models(), catalogue.list_detectors()
    if json:
        print_json({"folder": models_folder(), "models": models, "detectors": detectors})
        return
    print_table([{"model": one.name, **one.by_split(), **_shared(one)} for one in models])
    print()
    print_table(
        [
            {
                "detector": one.name + " (default)" * one.default,
                "AP": _measured(one.average_precision),
                **_shared(one),
                "its maker's figures": one.makers_figures,
                "about": one.about,
            }
            for one in detectors
        ]
    )
    folder = printable(str(models_folder()))
    print(NOTES.format(processor=catalogue.Figures.load().processor, folder=folder))


@app.command()
def download(
    names: Annotated[list[str], typer.Argument(help="Of models or detectors.")],
) -> None:
    """Fetch them now. For a site with no network, copy the folder there and set REID_MODELS."""
    for name, path in zip(names, catalogue.download(names), strict=True):
        print(f"{name}: {printable(str(path))}")


def _shared(entry: catalogue.ModelEntry | catalogue.DetectorEntry) -> dict[str, object]:
    return {
        "ms": _measured(entry.milliseconds),
        "MB": f"{entry.megabytes:.1f}",
        "terms": entry.terms.split(". ")[0],
        "in folder": entry.downloaded,
    }


def _measured(value: float | None) -> str:
    return "not run" if value is None else f"{value:.1f}"

"""`reid train`."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk.cli.options import SetOption
from reid_sdk.extras import needs_extra


def train(
    recipe: Annotated[str, typer.Argument(help="A bundled recipe's name, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    data: Annotated[
        list[Path] | None, typer.Option(help="A labelled folder or CSV. Repeat to mix sets.")
    ] = None,
    target: Annotated[
        list[Path] | None, typer.Option(help="Unlabelled pictures, for MCRN or a teacher.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="0 writes the untrained start.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Squeeze the schedule into this time.")
    ] = None,
    overrides: SetOption = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model, and write OUT/best.pt."""
    with needs_extra("train"):
        from training import pipeline
        from training.engine.recipe import load_recipe

        changes = [*(overrides or []), *([] if epochs is None else [f"epochs={epochs}"])]
        limit = math.inf if minutes is None else minutes
        best = pipeline.train(
            load_recipe(recipe, changes), data or [], out, device, target or [], limit
        )
    if os.environ.get("RANK", "0") == "0":  # torchrun's first process writes the files
        print(f"Wrote {best}. Next: python -m export.onnx --ckpt {best}")

"""`reid adapt`: from a site's own footage to a model file that suits its cameras."""

from __future__ import annotations

import math
import re
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk.cli import options, video_options
from reid_sdk.errors import ReidError
from reid_sdk.extras import needs_extra
from reid_sdk.video.detectors import DEFAULT

EXPORT_SECONDS = 25  # kept back for what follows training, on two cores
VIDEO_SHARE = 0.4  # of the time
PICTURES_A_SECOND = 40  # more would each be seen too seldom


def command(
    data: Annotated[
        Path, typer.Argument(help="Crops or videos, one subfolder a camera, or a CSV.")
    ],
    out: Annotated[Path, typer.Option(help="The INT8 model to write. Other files go beside it.")],
    minutes: Annotated[float, typer.Option(help="The time that it may take.")] = 10,
    val: Annotated[
        Path | None, typer.Option(help="Labelled crops of other people, to judge the result by.")
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="DATA has people's labels: fine-tune on them.")
    ] = False,
    start: Annotated[str, typer.Option(help="default, imagenet or a checkpoint.")] = "default",
    detector: video_options.DetectorOption = DEFAULT,
    detections: video_options.DetectionsOption = None,
    overrides: options.SetOption = None,
    device: Annotated[str, typer.Option(help="Where to train: auto, cpu or cuda.")] = "auto",
) -> None:
    """Adapt a model to your cameras, with or without labels."""
    if not 1 <= minutes < math.inf:
        raise ReidError(f"--minutes must be at least 1, not {minutes:g}")
    if any(re.match(r"\s*(start|network)\b", change) for change in overrides or ()):
        raise ReidError("--set cannot change the start or its network: use --start")
    seconds = 60 * minutes
    end = time.monotonic() + seconds - EXPORT_SECONDS
    with needs_extra("train"):
        from export.adapt.footage import MOST_PICTURES, list_footage
        from export.adapt.outputs import Outputs
        from export.source import load_source
        from training.adaptation import Plan
        from training.adaptation.fine_tuning import fine_tune
        from training.adaptation.validator import Validator
        from training.pipeline import on_device

    outputs, plan = Outputs(out, start), Plan.make(start, overrides or (), labelled=labelled)
    with on_device(device) as dist:
        validator = None
        if val:  # with no trained start, the bundled model still shows that it can be scored
            original = load_source("default" if start == "imagenet" else start, None, None, None)
            validator = Validator(val, original, data if labelled else None)
            end -= validator.seconds
        out.parent.mkdir(parents=True, exist_ok=True)
        # Beside the result, since /tmp may be memory. It is private, and goes with its crops.
        with tempfile.TemporaryDirectory(prefix=".adapt-", dir=out.parent) as name:
            work = Path(name)
            if not labelled:
                most = round(min(MOST_PICTURES, PICTURES_A_SECOND * seconds))
                data = list_footage(data, work, most, VIDEO_SHARE * seconds, detector, detections)
            result = fine_tune(plan.begin(data, work / "run", dist), plan.original, end)
            print(*outputs.write(result, validator), sep="\n")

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
from reid_sdk.cli.output import print_research_only, print_skipped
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
    out: Annotated[Path, typer.Option(help="The model to write. Other files go beside it.")],
    minutes: Annotated[float, typer.Option(help="The time that it may take.")] = 10,
    val: Annotated[
        Path | None, typer.Option(help="Labelled crops of other people, to judge the result by.")
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="DATA has people's labels: fine-tune on them.")
    ] = False,
    start: Annotated[
        str, typer.Option(help="default, imagenet, a checkpoint, or a model's name or file.")
    ] = "default",
    teacher: Annotated[
        str | None, typer.Option(help="A model or checkpoint to distil, on your footage.")
    ] = None,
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
        from export.adapt.outputs import Outputs
        from reid_sdk.tracking.training_set import MOST_PICTURES, list_footage
        from training.adaptation.plan import Plan
        from training.adaptation.validator import Validator
        from training.pipeline import on_device

    with on_device(device) as dist:
        plan = Plan(start, teacher, overrides or (), dist, labelled=labelled)
        outputs, validator = Outputs(out, start, plan.original), None
        if val:
            validator = Validator(val, outputs.baseline(), data if labelled else None)
            end -= validator.seconds
        if start == "default":
            print_research_only(start, "--start")
        out.parent.mkdir(parents=True, exist_ok=True)
        # Beside the result, since /tmp may be memory. It is private, and goes with its crops.
        with tempfile.TemporaryDirectory(prefix=".adapt-", dir=out.parent) as name:
            work = Path(name)
            if not labelled:
                capacity = plan.teacher_capacity(seconds) / 2  # room for a copy of each
                most = math.ceil(min(MOST_PICTURES, PICTURES_A_SECOND * seconds, capacity))
                data = list_footage(
                    data, work, most, VIDEO_SHARE * seconds, detector, detections, print_skipped
                )
            result = plan.run(data, work / "run", end)
            print(*outputs.write(result, validator), sep="\n")

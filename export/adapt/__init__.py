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
    end = time.monotonic() + seconds
    with needs_extra("train"):
        from export.adapt.footage import MOST_PICTURES, list_footage
        from export.adapt.outputs import Outputs
        from export.adapt.verdict import Judge
        from training.adaptation import adapt, check_options

        outputs = Outputs(out, start)
        check_options(start, overrides or (), device, labelled=labelled)
        judge = Judge(val, start, data if labelled else None)
        out.parent.mkdir(parents=True, exist_ok=True)
        # Beside the result, since /tmp may be memory. It is private, and goes with its crops.
        with tempfile.TemporaryDirectory(prefix=".adapt-", dir=out.parent) as name:
            work = Path(name)
            if not labelled:
                most = round(min(MOST_PICTURES, PICTURES_A_SECOND * seconds))
                data = list_footage(data, work, most, VIDEO_SHARE * seconds, detector, detections)
            best = adapt(
                data,
                work / "run",
                start=start,
                overrides=overrides or (),
                device=device,
                labelled=labelled,
                deadline=end - EXPORT_SECONDS - judge.seconds,
            )
            print(*outputs.write(best, judge), sep="\n")

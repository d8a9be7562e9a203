"""What the commands that read recordings share."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk.cli.run import printable

DetectorOption = Annotated[
    str, typer.Option(help="A name from reid models, a YOLO's ONNX file, or an SSD's .xml file.")
]
MinScoreOption = Annotated[float, typer.Option(help="Ignore boxes that score less, from 0 to 1.")]
MinHeightOption = Annotated[float, typer.Option(help="Ignore boxes that are fewer pixels tall.")]
SiteOption = Annotated[
    Path | None, typer.Option(help="A TOML file of cameras' overlaps, travel times and masks.")
]
FrameRateOption = Annotated[
    float | None, typer.Option(help="Of a folder of frames, or a video that has no timing.")
]
DetectionsOption = Annotated[
    list[Path] | None,
    typer.Option(help="A MOT file of boxes, instead of a detector. One for each recording."),
]
FpsOption = Annotated[float, typer.Option(help="Frames to use of each second.")]
LinkWindowOption = Annotated[
    float, typer.Option(help="Seconds unseen within which a person keeps their ID.")
]
KeepOption = Annotated[float, typer.Option(help="Seconds until unnamed people are erased.")]
KeepPicturesOption = Annotated[bool, typer.Option(help="Store a thumbnail of each track.")]
RecordingsOption = Annotated[
    Path | None, typer.Option(help="A CSV file with each recording's path, camera and start.")
]


def report_unknown_start(path: Path, table: Path | None) -> None:
    cure = f"no row of {table} has its path and a start" if table else "give --time or --recordings"
    note = f"{path}: its start is unknown, so it has offsets and no times; {cure}"
    print(printable(note), file=sys.stderr)


@contextmanager
def stopping() -> Iterator[threading.Event]:
    """Set by the first Ctrl-C or SIGTERM, so that work can be saved. A second one is not caught."""
    stop = threading.Event()
    with ExitStack() as handlers:

        def ask(*_: object) -> None:
            handlers.close()
            stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            before = signal.signal(number, ask)
            handlers.callback(signal.signal, number, before)
        yield stop

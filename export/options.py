"""Options that the exporters share. `reid --help` imports these, and so nothing heavy."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from reid_sdk.model.manifest import Precision

ModelOption = Annotated[
    str | None, typer.Option(help="A model file or name. By default the bundled one.")
]
CheckpointOption = Annotated[str | None, typer.Option(help="A checkpoint, in place of --model.")]
PrecisionOption = Annotated[Precision | None, typer.Option(help="By default, the source's.")]
CalibrateOption = Annotated[Path | None, typer.Option(help="A folder of crops, for INT8.")]
FolderOption = Annotated[Path, typer.Option(help="The folder to write to.")]
BatchOption = Annotated[int, typer.Option(min=1, max=1024, help="The most crops in one pass.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files that differ.")]

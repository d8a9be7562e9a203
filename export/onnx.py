"""Checkpoint to ONNX: `python -m export.onnx --ckpt best.pt`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from export.options import CalibrateOption
from export.source import export_checkpoint
from reid_sdk.cli.run import run_command
from reid_sdk.errors import ModelError
from reid_sdk.model import ModelFile, check_destination
from reid_sdk.model.manifest import UNCALIBRATED, Precision

__all__ = ["command", "export_checkpoint"]


def command(
    ckpt: Annotated[str, typer.Option(help="A checkpoint, or 'default' for the bundled weights.")],
    out: Annotated[Path | None, typer.Option(help="By default, beside the checkpoint.")] = None,
    precision: Precision = "fp32",
    calibrate: CalibrateOption = None,
) -> None:
    """Write a checkpoint as one self-describing ONNX file, if it passes a check against it."""
    suffix = "" if precision == "fp32" else f"-{precision}"
    if out is None:
        out = Path(ckpt).parent / f"{Path(ckpt).stem}{suffix}.onnx"
        _spare_other_precision(out, precision)
    if out.resolve() == Path(ckpt).resolve():
        raise ModelError(f"{out}: --out would replace the checkpoint")
    if out.is_dir():
        raise ModelError(f"{out}: --out is a folder; name a file")
    check_destination(out)
    model, cosine = export_checkpoint(ckpt, out.stem, precision, calibrate)
    model.save(out)
    print(f"Wrote {out}: {precision}, {len(model.data) / 1e6:.1f} MB, lowest cosine {cosine:.5f}")
    if not model.manifest.calibration:
        print(UNCALIBRATED.format(model=out))


def _spare_other_precision(out: Path, precision: Precision) -> None:
    """`reid adapt` gives that name to its INT8 model, which the checkpoint alone cannot remake."""
    try:
        held = ModelFile.load(out).manifest.precision
    except ModelError:
        return
    if held != precision:
        raise ModelError(f"{out} holds an {held} model: give --out, to keep or replace it")


if __name__ == "__main__":
    run_command(command)

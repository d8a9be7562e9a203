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
        _spare_irreplaceable(out, precision)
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


def _spare_irreplaceable(out: Path, precision: Precision) -> None:
    """The checkpoint alone cannot remake `reid adapt`'s INT8 model, or a site's calibration."""
    try:
        held = ModelFile.load(out).manifest
    except ModelError:
        return
    cure = "give --out, to keep or replace it"
    if held.precision != precision:
        raise ModelError(f"{out} holds an {held.precision} model: {cure}")
    if held.calibration and held.calibration.site:
        raise ModelError(f"{out} holds a model that was calibrated on a site: {cure}")


if __name__ == "__main__":
    run_command(command)

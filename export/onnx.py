"""Checkpoint to ONNX: `python -m export.onnx --ckpt best.pt`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from export.parity import check_parity
from export.precision import calibration_crops, lower
from reid_sdk.cli.run import run_command
from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.manifest import Precision
from reid_sdk.model import ModelFile


def export_checkpoint(
    checkpoint: str | Path, name: str, precision: Precision = "fp32", calibrate: Path | None = None
) -> tuple[ModelFile, float]:
    """Return the checked model, and its lowest cosine to the checkpoint."""
    if calibrate and precision != "int8":
        raise ModelError("--calibrate is for --precision int8")
    with needs_extra("export"):
        from export.checkpoint import read_checkpoint

        traced = read_checkpoint(checkpoint, name)
        crops = calibration_crops(calibrate, traced.model.manifest.size) if calibrate else None
        model = lower(traced.model, precision, crops)
    return model, check_parity(model, traced.reference, crops)


def command(
    ckpt: Annotated[str, typer.Option(help="A checkpoint, or 'default' for the bundled weights.")],
    out: Annotated[Path | None, typer.Option(help="By default, beside the checkpoint.")] = None,
    precision: Precision = "fp32",
    calibrate: Annotated[Path | None, typer.Option(help="A folder of crops, for INT8.")] = None,
) -> None:
    """Write a checkpoint as one self-describing ONNX file, if it passes a check against it."""
    suffix = "" if precision == "fp32" else f"-{precision}"
    out = out or Path(ckpt).with_name(f"{Path(ckpt).stem}{suffix}.onnx")
    if out.resolve() == Path(ckpt).resolve():
        raise ModelError(f"{out}: --out would replace the checkpoint")
    model, cosine = export_checkpoint(ckpt, out.stem, precision, calibrate)
    model.save(out)
    print(f"Wrote {out}: {precision}, {len(model.data) / 1e6:.1f} MB, lowest cosine {cosine:.5f}")


if __name__ == "__main__":
    run_command(command)

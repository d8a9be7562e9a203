"""From a checkpoint or a model file to a checked model file at the precision asked for."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from export.parity import Reference, check_parity, run_model
from export.quantization import calibration_crops, convert_precision
from reid_sdk.cli.output import print_research_only
from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.model import NAMED, ModelFile
from reid_sdk.model.manifest import Precision


def convert(
    model: ModelFile, reference: Reference, precision: Precision, calibrate: Path | None
) -> tuple[ModelFile, float]:
    """Return `model` at `precision`, and its lowest cosine to `reference`."""
    if calibrate and precision != "int8":
        raise ModelError("--calibrate is for --precision int8")
    if calibrate and model.manifest.precision == "int8":
        raise ModelError(f"{model.origin} is int8 already: calibrate its FP16 file or checkpoint")
    crops = calibration_crops(calibrate, model.manifest.size) if calibrate else None
    model = convert_precision(model, precision, crops)
    return model, check_parity(model, reference, crops)


def export_checkpoint(
    checkpoint: str | Path, name: str, precision: Precision = "fp32", calibrate: Path | None = None
) -> tuple[ModelFile, float]:
    """Return the checked model, and its lowest cosine to the checkpoint."""
    with needs_extra("export"):
        from export.checkpoint import read_checkpoint

        model, reference = read_checkpoint(checkpoint, name)
    return convert(model, reference, precision, calibrate)


def load_source(
    model: str | None, ckpt: str | None, precision: Precision | None, calibrate: Path | None
) -> ModelFile:
    """The bundled model comes in every precision, so its name finds the form that is needed."""
    if model and ckpt:
        raise ModelError("give --model or --ckpt, and not both")
    if not (model or ckpt):
        print_research_only("default")
    model = model or "default"
    if not ckpt and model.endswith(".pt"):
        ckpt = model
    elif not ckpt and model in NAMED and precision == "fp32":
        ckpt = "default"
    elif model == "default" and (precision == "fp16" or calibrate):
        model = "default-fp16"
    if ckpt:
        return export_checkpoint(ckpt, Path(ckpt).stem, precision or "fp32", calibrate)[0]
    source = ModelFile.load(model)
    precision = precision or source.manifest.precision
    if precision == source.manifest.precision and not calibrate:
        return source
    return convert(source, partial(run_model, source), precision, calibrate)[0]


def plain_name(model: ModelFile) -> str:
    """The model's name, fit for a path, a URL and a config file."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", model.manifest.name).strip("_-")[:64] or "reid"

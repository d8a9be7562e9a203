"""Converting a model file to FP16 or INT8, with the precision written into the graph."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from export.quantization.fp16 import to_fp16, to_fp32
from export.quantization.int8 import to_int8
from reid_sdk.errors import ModelError
from reid_sdk.evaluation.reference import with_reference
from reid_sdk.extras import needs_extra
from reid_sdk.images import Size, find_images, load_crops
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Precision

CALIBRATION_PICTURES = 512
FEWEST_PICTURES = 8
BITS = {"fp32": 32, "fp16": 16, "int8": 8}


def calibration_crops(pictures: Path | list[Path], size: Size) -> np.ndarray:
    """A seeded sample of these pictures, or of those under a folder."""
    paths = pictures if isinstance(pictures, list) else list(find_images(pictures))
    if len(paths) < FEWEST_PICTURES:
        raise ModelError(
            f"{pictures}: INT8 calibration needs {FEWEST_PICTURES} pictures, and found {len(paths)}"
        )
    chosen = np.random.default_rng(0).permutation(len(paths))[:CALIBRATION_PICTURES]
    return load_crops([paths[at] for at in chosen], size)


def convert_precision(
    model: ModelFile, precision: Precision, crops: np.ndarray | None = None
) -> ModelFile:
    """Return `model` at `precision`, with its reference vectors.

    INT8 takes its ranges from `crops`, (N, H, W, 3) BGR.
    """
    held = model.manifest.precision
    if precision == held:
        return with_reference(model)
    if BITS[precision] > BITS[held]:
        raise ModelError(
            f"{model.origin} is {held}, and {precision} cannot be recovered from it: "
            "start from its checkpoint or its FP32 file"
        )
    graph = model.graph()
    for number, node in enumerate(graph.graph.node):  # the converters tell nodes apart by name
        node.name = f"{node.op_type}_{number}"
    with needs_extra("gpu"):
        if precision == "fp16":
            graph = to_fp16(graph, model.manifest.size)
        elif crops is None:
            raise ModelError("INT8 needs --calibrate DIR, a folder of crops like those it will see")
        else:
            graph = to_int8(to_fp32(graph), crops)
    manifest = model.manifest.model_copy(update={"precision": precision})
    return with_reference(ModelFile.assemble(graph, manifest, model.origin))

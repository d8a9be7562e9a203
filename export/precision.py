"""Lowering a model file to FP16 or INT8, with the precision written into the graph."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx

from export.half import to_fp16, to_fp32
from export.pooling import pool_in_int8
from export.rounding import round_again
from reid_sdk.backends.reference import with_reference
from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.images import Size, find_images, load_crops, to_model_input
from reid_sdk.model import ModelFile, dimensions
from reid_sdk.model.manifest import Precision

CALIBRATION_PICTURES = 512
FEWEST_PICTURES = 8
BITS = {"fp32": 32, "fp16": 16, "int8": 8}
QUANTISED = ["Conv", "Gemm", "MatMul"]
SMALL_HEAD = 2**17  # weights


def calibration_crops(pictures: Path | list[Path], size: Size) -> np.ndarray:
    """A seeded sample of these pictures, or of those under a folder."""
    paths = pictures if isinstance(pictures, list) else list(find_images(pictures))
    if len(paths) < FEWEST_PICTURES:
        raise ModelError(
            f"{pictures}: INT8 calibration needs {FEWEST_PICTURES} pictures, and found {len(paths)}"
        )
    chosen = np.random.default_rng(0).permutation(len(paths))[:CALIBRATION_PICTURES]
    return load_crops([paths[at] for at in chosen], size)


def lower(model: ModelFile, precision: Precision, crops: np.ndarray | None = None) -> ModelFile:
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
            graph = _to_int8(to_fp32(graph), crops)
    manifest = model.manifest.model_copy(update={"precision": precision})
    return with_reference(ModelFile.assemble(graph, manifest, model.origin))


def _to_int8(graph: onnx.ModelProto, crops: np.ndarray) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter(np.array_split(crops, -(-len(crops) // 16)))

        def get_next(self) -> dict[str, np.ndarray] | None:
            batch = next(self.batches, None)
            return None if batch is None else {graph.graph.input[0].name: to_model_input(batch)}

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(
            graph, source, skip_symbolic_shape=True, skip_optimization=True
        )
        exact = onnx.load(source)
        quantization.quantize_static(
            source,
            target,
            Batches(),
            op_types_to_quantize=QUANTISED,
            nodes_to_exclude=_small_heads(exact.graph),
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate on AVX2 without VNNI
            extra_options={
                "ActivationSymmetric": True,  # TensorRT takes only a zero point of 0
                "QuantizeBias": False,  # and only float biases
                "OpTypesToExcludeOutputQuantization": QUANTISED,
                "CalibMovingAverage": True,
            },
        )
        quantised = onnx.load(target)
    round_again(quantised, exact, crops)
    pool_in_int8(quantised, exact, crops)
    return quantised


def _small_heads(graph: onnx.GraphProto) -> list[str]:
    """Small layers that run once a picture cost no time in floats, and lose most in INT8."""
    shapes = {value.name: dimensions(value) for value in (*graph.value_info, *graph.output)}
    sizes = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}
    return [
        node.name
        for node in graph.node
        if node.op_type in QUANTISED
        and sizes.get(node.input[1], math.inf) <= SMALL_HEAD
        and node.output[0] in shapes
        and math.prod(shapes[node.output[0]][2:]) == 1
    ]

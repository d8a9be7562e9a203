"""Static INT8 quantization, in the symmetric Q/DQ form that TensorRT and OpenVINO both run."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx

from export.quantization.rounding import compensate_rounding
from reid_sdk.images import to_model_input
from reid_sdk.model import dimensions

QUANTISED = ["Conv", "Gemm", "MatMul"]
SMALL_HEAD = 2**17  # weights


def to_int8(graph: onnx.ModelProto, crops: np.ndarray) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter(np.array_split(crops, -(-len(crops) // 16)))

        def get_next(self) -> dict[str, np.ndarray] | None:
            batch = next(self.batches, None)
            return None if batch is None else {graph.graph.input[0].name: to_model_input(batch)}

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        quantization.quant_pre_process(
            source, source, skip_symbolic_shape=True, skip_optimization=True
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
    compensate_rounding(quantised, exact, crops)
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

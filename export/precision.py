"""Lowering an FP32 model file to FP16 or INT8, with the precision written into the graph."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx

from reid_sdk.errors import ModelError
from reid_sdk.images import Size, find_images, load_crops, to_model_input
from reid_sdk.manifest import Precision
from reid_sdk.model import ModelFile

CALIBRATION_PICTURES = 512
FEWEST_PICTURES = 8
# Sums of squares overflow in FP16.
KEPT_IN_FP32 = ["InstanceNormalization", "ReduceL2", "Clip", "Expand", "Div"]
QUANTISED = ["Conv", "Gemm", "MatMul"]


def calibration_crops(folder: Path, size: Size) -> np.ndarray:
    """A seeded sample of the pictures under `folder`."""
    paths = list(find_images(folder))
    if len(paths) < FEWEST_PICTURES:
        raise ModelError(
            f"{folder}: INT8 calibration needs {FEWEST_PICTURES} pictures, and found {len(paths)}"
        )
    chosen = np.random.default_rng(0).permutation(len(paths))[:CALIBRATION_PICTURES]
    return load_crops([paths[at] for at in chosen], size)


def lower(model: ModelFile, precision: Precision, crops: np.ndarray | None = None) -> ModelFile:
    """Return `model` at `precision`. INT8 takes its ranges from `crops`, (N, H, W, 3) BGR."""
    if precision == model.manifest.precision:
        return model
    if model.manifest.precision != "fp32":
        raise ModelError(
            f"{model.origin} is {model.manifest.precision}: make {precision} from its checkpoint"
        )
    if precision == "fp16":
        graph = _to_fp16(model.graph())
    elif crops is None:
        raise ModelError("INT8 needs --calibrate DIR, a folder of crops like those it will see")
    else:
        graph = _to_int8(model.graph(), crops)
    manifest = model.manifest.model_copy(update={"precision": precision})
    return ModelFile.assemble(graph, manifest, model.origin)


def _to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # one for each tiny weight that it rounds
        half = OnnxModel(
            convert_float_to_float16(graph, keep_io_types=True, op_block_list=KEPT_IN_FP32)
        )
    half.topological_sort()  # the casts were appended out of order
    return half.model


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
        quantization.quantize_static(
            source,
            target,
            Batches(),
            op_types_to_quantize=QUANTISED,
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate on AVX2 without VNNI
            extra_options={
                "ActivationSymmetric": True,  # TensorRT takes only a zero point of 0
                "QuantizeBias": False,  # and only float biases
                "OpTypesToExcludeOutputQuantization": QUANTISED,
                "CalibMovingAverage": True,
            },
        )
        return onnx.load(target)

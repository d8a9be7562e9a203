"""Moving a graph between FP32 and FP16. Its input and outputs stay in FP32."""

from __future__ import annotations

import warnings

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from export.quantization.activations import capture_activations
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure

# Sums of squares overflow in FP16.
KEPT_IN_FP32 = ["InstanceNormalization", "LayerNormalization", "ReduceL2", "Clip", "Expand", "Div"]
LARGEST_SAFE = float(np.finfo(np.float16).max) / 8  # real pictures can go past our few probes


def to_fp16(model: onnx.ModelProto, size: Size) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    large = _too_large(model, size)
    kept = [node.name for node in model.graph.node if large & {*node.input, *node.output}]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # one for each tiny weight that it rounds
        half = OnnxModel(
            convert_float_to_float16(
                model, keep_io_types=True, op_block_list=KEPT_IN_FP32, node_block_list=kept
            )
        )
    _skip_round_trips(half.model.graph)
    half.prune_graph()
    half.topological_sort()  # the casts were appended out of order
    return half.model


def to_fp32(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same rounded weights in a graph of floats, which is what the quantiser takes."""
    graph = model.graph
    constants = [a.t for node in graph.node for a in node.attribute if a.HasField("t")]
    halves = [t for t in (*graph.initializer, *constants) if t.data_type == TensorProto.FLOAT16]
    if not halves:
        return model
    for tensor in halves:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for node in graph.node:
        for attribute in node.attribute if node.op_type == "Cast" else ():
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
    graph.ClearField("value_info")
    return model


def _skip_round_trips(graph: onnx.GraphProto) -> None:
    """Between two nodes that it keeps in FP32, the converter still goes through FP16."""

    def casts_to(kind: int) -> list[onnx.NodeProto]:
        casts = (node for node in graph.node if node.op_type == "Cast")
        return [node for node in casts if onnx.helper.get_node_attr_value(node, "to") == kind]

    narrowed = {node.output[0]: node.input[0] for node in casts_to(TensorProto.FLOAT16)}
    for node in casts_to(TensorProto.FLOAT):
        node.input[0] = narrowed.get(node.input[0], node.input[0])


def _too_large(model: onnx.ModelProto, size: Size) -> set[str]:
    """The tensors that come near FP16's limit. A CPU computes FP16 in FP32, and would hide them."""
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    probes = (np.zeros_like(noise), np.full_like(noise, 255), noise, draw_figure(0, size=size))
    large = {t.name for t in model.graph.initializer if _near_limit(numpy_helper.to_array(t))}
    for values in capture_activations(model, (node.output[0] for node in model.graph.node), probes):
        large |= {name for name, value in values.items() if _near_limit(value)}
    return large


def _near_limit(values: np.ndarray) -> bool:
    return values.dtype == np.float32 and bool(np.abs(values).max(initial=0) > LARGEST_SAFE)

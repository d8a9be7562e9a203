"""A network's graph, rewritten for OpenVINO's CPU kernels."""

from __future__ import annotations

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.utils import replace_node

from reid_sdk.model.onnx_schema import ModelProto, TensorProto


def read_graph(core: ov.Core, proto: ModelProto) -> ov.Model:
    return core.read_model(_unsigned_after_relu(proto).SerializeToString())


def pool_instance_norms(graph: ov.Model) -> None:
    """Take each one's mean and variance by pooling, which adds in one order on any threads.

    OpenVINO's own kernel does not, and INT8 rounding makes a last bit into another embedding.
    """
    for norm in graph.get_ops():
        if norm.get_type_name() != "MVN" or len(norm.output(0).partial_shape) != 4:
            continue
        x, axes = norm.input_values()
        sides, kind = list(x.partial_shape)[2:], norm.get_attributes()
        spatial = isinstance(axes.node, ov.op.Constant) and [*axes.node.get_vector()] == [2, 3]
        standard = kind["normalize_variance"] and kind["eps_mode"].lower() == "inside_sqrt"
        if spatial and standard and all(side.is_static for side in sides):
            window = [1, 1], [0, 0], [0, 0], [side.get_length() for side in sides], True
            mean = ops.avg_pool(x, *window)
            variance = ops.avg_pool(ops.squared_difference(x, mean), *window)
            scale = ops.power(ops.add(variance, np.float32(kind["eps"])), np.float32(-0.5))
            replace_node(norm, ops.multiply(ops.subtract(x, mean), scale))


def taking_crops(graph: ov.Model, rgb: bool = True, white: float = 1) -> ov.Model:
    """Move colour order, layout and scaling into the graph, so that uint8 crops go straight in."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_layout(ov.Layout("NCHW"))
    if rgb:
        steps.input().preprocess().reverse_channels()
    steps.input().preprocess().convert_element_type(ov.Type.f32)
    if white != 255:
        steps.input().preprocess().scale(255 / white)
    return steps.build()


def _unsigned_after_relu(model: ModelProto) -> ModelProto:
    """Hold what cannot be negative as uint8 at the same scale, which x86 multiplies faster."""
    graph = model.graph
    positive = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    zeros = {
        tensor.name
        for tensor in graph.initializer
        if tensor.data_type == TensorProto.INT8
        and not tensor.dims
        and not any([*tensor.raw_data, *tensor.int32_data])
    }
    unsigned = graph.initializer.add(
        name="reid_sdk.unsigned_zero", data_type=TensorProto.UINT8, int32_data=[0]
    )
    graph.ClearField("value_info")
    for node in graph.node:
        converts = node.op_type in ("QuantizeLinear", "DequantizeLinear")
        if converts and node.input[0] in positive and node.input[-1] in zeros:
            node.input[-1] = unsigned.name
            if node.op_type == "QuantizeLinear":
                positive.add(node.output[0])
    return model

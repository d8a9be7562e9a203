"""OpenVINO's own format to ONNX, for the operations that Intel's Re-ID models use."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import openvino as ov
from onnx import TensorProto, helper
from openvino.passes import ConstantFolding, Manager

from reid_sdk.errors import ModelError
from reid_sdk.model.builder import IR_VERSION, OPSET, Builder

type Rule = Callable[[Builder, ov.Node, list[str]], str]


def to_onnx(original: ov.Model, origin: str) -> onnx.ModelProto:
    """`original` has a fixed shape, so folding its constants leaves no arithmetic on shapes."""
    model = original.clone()
    for op in model.get_ops():
        notes = op.get_rt_info()
        for note in list(notes):  # they mark FP16 weights as not to be folded
            del notes[note]
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(model)

    new, names = Builder("intel"), {model.input().get_node().get_name(): "input"}
    for op in model.get_ordered_ops():
        kind = op.get_type_name()
        if kind == "Constant":
            real = op.get_element_type().is_real()
            names[op.get_name()] = new.constant(op.data, np.float32 if real else np.int64)
        elif kind != "Parameter":
            if kind not in RULES or any(source.get_index() for source in op.input_values()):
                raise ModelError(f"{origin}: cannot convert {kind}; use its FP16 or FP32 files")
            inputs = [names[source.get_node().get_name()] for source in op.input_values()]
            try:
                names[op.get_name()] = RULES[kind](new, op, inputs)
            except NotImplementedError as error:
                raise ModelError(f"{origin}: cannot convert {kind} {error}") from error

    def tensor(name: str, port: ov.Output) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, list(port.get_shape()))

    outputs = [
        tensor(new.node("Identity", names[port.get_node().get_name()], output=port.any_name), port)
        for port in model.outputs
    ]
    graph = helper.make_graph([], "reid", [tensor("input", model.input())], outputs)
    new.replace_nodes_of(graph)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _value(op: ov.Node, at: int) -> np.ndarray:
    source = op.input_value(at).get_node()
    if source.get_type_name() != "Constant":
        raise NotImplementedError(f"whose input {at} is computed")
    return source.data


def _window(op: ov.Node) -> dict[str, Any]:
    given = op.get_attributes()
    return {"strides": given["strides"], "pads": [*given["pads_begin"], *given["pads_end"]]}


def _same(kind: str) -> Rule:
    return lambda new, op, inputs: new.node(kind, *inputs)


def _convolution(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    weights = _value(op, 1)  # (groups, out, in, H, W) if grouped
    return new.node(
        "Conv",
        inputs[0],
        new.constant(weights.reshape(-1, *weights.shape[-3:])),
        group=math.prod(weights.shape[:-4]),
        dilations=op.get_attributes()["dilations"],
        kernel_shape=weights.shape[-2:],
        **_window(op),
    )


def _add(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    """A bias goes back into its convolution, where quantisers and runtimes look for it."""
    source, bias = (value.get_node() for value in op.input_values())
    per_channel = [1, op.get_output_shape(0)[1], 1, 1]
    if (
        source.get_type_name() in ("Convolution", "GroupConvolution")
        and len(source.output(0).get_target_inputs()) == 1
        and bias.get_type_name() == "Constant"
        and list(bias.shape) == per_channel
    ):
        [convolution] = (node for node in new.nodes if node.output[0] == inputs[0])
        convolution.input.append(new.constant(bias.data.ravel()))
        return inputs[0]
    return new.node("Add", *inputs)


def _pool(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    given = op.get_attributes()
    window: dict[str, Any] = _window(op) | {"ceil_mode": int(given["rounding_type"] != "floor")}
    if op.get_type_name() == "MaxPool":
        return new.node("MaxPool", inputs[0], kernel_shape=given["kernel"], **window)
    window["count_include_pad"] = int(not given["exclude-pad"])
    return new.node("AveragePool", inputs[0], kernel_shape=given["kernel"], **window)


def _mean(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    axes, keep = _value(op, 1).ravel().tolist(), op.get_attributes()["keep_dims"]
    if keep and axes == [2, 3] and len(op.get_input_shape(0)) == 4:
        return new.node("GlobalAveragePool", inputs[0])
    return new.node("ReduceMean", inputs[0], new.integers(axes), keepdims=int(keep))


def _instance_norm(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    given, shape = op.get_attributes(), list(op.get_input_shape(0))
    if len(inputs) == 1:  # the older form, which names no axes
        per_channel = not given["across_channels"]
    else:
        axes = sorted(_value(op, 1).ravel() % len(shape))
        per_channel = axes == list(range(2, len(shape))) and given["eps_mode"] == "INSIDE_SQRT"
    if not (per_channel and given["normalize_variance"]):
        raise NotImplementedError("unless it is an instance norm")
    if math.prod(shape[2:]) == 1:  # one value less its mean, which TensorRT refuses to compute
        return new.constant(np.zeros([1, *shape[1:]]))
    scale, shift = new.constant(np.ones(shape[1])), new.constant(np.zeros(shape[1]))
    return new.node("InstanceNormalization", inputs[0], scale, shift, epsilon=given["eps"])


def _product(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    given = op.get_attributes()
    if given["transpose_a"]:
        raise NotImplementedError("of a transposed input")
    weights = new.constant(_value(op, 1).swapaxes(-1, -2)) if given["transpose_b"] else inputs[1]
    return new.node("MatMul", inputs[0], weights)


def _prelu(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    """OpenVINO lays a plain list of slopes along the channels, and ONNX along the last axis."""
    slopes, rank = _value(op, 1), len(op.get_input_shape(0))
    if slopes.ndim == 1:
        slopes = slopes.reshape(-1, *[1] * (rank - 2))
    return new.node("PRelu", inputs[0], new.constant(slopes))


def _reshape(new: Builder, op: ov.Node, inputs: list[str]) -> str:
    return new.node("Reshape", inputs[0], new.integers(list(op.get_output_shape(0))))


RULES: dict[str, Rule] = {
    "Add": _add,
    "AvgPool": _pool,
    "Clamp": lambda new, op, x: new.node(
        "Clip", x[0], *(new.constant(op.get_attributes()[end]) for end in ("min", "max"))
    ),
    "Concat": lambda new, op, x: new.node("Concat", *x, axis=op.get_attributes()["axis"]),
    "Convolution": _convolution,
    "Divide": _same("Div"),
    "Elu": lambda new, op, x: new.node("Elu", *x, alpha=op.get_attributes()["alpha"]),
    "Gather": lambda new, op, x: new.node("Gather", *x[:2], axis=_value(op, 2).item()),
    "GroupConvolution": _convolution,
    "MatMul": _product,
    "MaxPool": _pool,
    "Multiply": _same("Mul"),
    "MVN": _instance_norm,
    "Power": _same("Pow"),
    "PRelu": _prelu,
    "ReduceMean": _mean,
    "Relu": _same("Relu"),
    "Reshape": _reshape,
    "Result": lambda new, op, x: x[0],
    "Sigmoid": _same("Sigmoid"),
    "Squeeze": _reshape,
    "Subtract": _same("Sub"),
    "Transpose": lambda new, op, x: new.node("Transpose", x[0], perm=_value(op, 1).tolist()),
    "Unsqueeze": _reshape,
}

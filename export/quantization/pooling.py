"""Max-pooling a stem's output in INT8. In floats it is the largest tensor that a network writes."""

from __future__ import annotations

from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from export.quantization.activations import capture_activations

PICTURES = 96
HEADROOM = 1.25  # over the largest value seen
LEAST_RANGE = 0.01  # so that a dead channel rounds to zero, and is not amplified into noise


def pool_in_int8(quantised: onnx.ModelProto, exact: onnx.ModelProto, crops: np.ndarray) -> None:
    """Change each convolution of `quantised` that feeds only a MaxPool.

    TensorRT takes one scale for a whole tensor. So the convolution is rescaled until every channel
    spans the int8 range, and a product after the pooling undoes that.
    """
    graph = quantised.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    uses = Counter(name for node in graph.node for name in node.input)
    for pool in [node for node in graph.node if node.op_type == "MaxPool"]:
        sums, pooled = pool.input[0], pool.output[0]
        conv = makers.get(sums)
        if not conv or conv.op_type != "Conv" or conv.input[1] not in makers:
            continue
        rescaled = [makers[conv.input[1]].input[1], *conv.input[2:]]  # weights' scales, and bias
        if any(uses[name] > 1 for name in (sums, conv.input[1], *rescaled)):
            continue
        seen = [
            np.abs(v[pooled]).max(axis=(0, 2, 3))
            for v in capture_activations(exact, [pooled], crops[:PICTURES])
        ]
        steps = HEADROOM * np.max(seen, axis=0).clip(LEAST_RANGE) / 127
        for name in rescaled:
            values = numpy_helper.to_array(stored[name]) / steps
            stored[name].CopyFrom(numpy_helper.from_array(values, name))
        constants = {"one": np.float32(1), "zero": np.int8(0), "steps": steps.reshape(1, -1, 1, 1)}
        one, zero, back = names = [f"{sums}.{name}" for name in constants]
        graph.initializer.extend(
            map(numpy_helper.from_array, map(np.asarray, constants.values()), names)
        )
        pool.input[0], pool.output[0] = f"{sums}.rounded", f"{pooled}.in_steps"
        at = list(graph.node).index(pool)
        graph.node.insert(at + 1, helper.make_node("Mul", [pool.output[0], back], [pooled]))
        graph.node.insert(
            at, helper.make_node("DequantizeLinear", [f"{sums}.int8", one, zero], pool.input[:1])
        )
        graph.node.insert(
            at, helper.make_node("QuantizeLinear", [sums, one, zero], [f"{sums}.int8"])
        )

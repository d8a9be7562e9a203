"""Error-compensated rounding: INT8 weights that minimise the error of a convolution's output.

Inputs are correlated, so one weight's rounding error can be made up by the weights still to be
rounded, as in GPTQ (Frantar et al., 2022). The offset that remains goes into the bias. The graph's
speed is unchanged. By `python -m benchmarks.quantization`, it gains a point of cross-dataset mAP on
ONNX Runtime's rounding. NNCF ties in mAP, but moves embeddings over twice as far from FP32's, and
files of one space must be interchangeable.
"""

from __future__ import annotations

import math

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from export.quantization.activations import capture_activations

PICTURES = 96  # moments need fewer than ranges do
PATCHES = 128  # from each picture
WIDEST = 600  # inputs to one output; wider layers average their errors out, and cost too much
DAMPING = 0.01
LARGEST_STEP = 64  # of 7-bit weights


class PatchStatistics:
    """The mean of the patches that a convolution sees and, if it is narrow, their covariance."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._inputs, self._kernel = shape[1], shape[2:]
        self._means: list[np.ndarray] = []
        self._products, self._sums, self._count = np.zeros(()), np.zeros(()), 0

    def add(self, x: np.ndarray, rng: np.random.Generator) -> None:
        """`x` is one picture's (C, H, W) input."""
        self._means.append(x.reshape(len(x), -1).mean(axis=1))
        narrow = len(x) == self._inputs and len(x) * math.prod(self._kernel) <= WIDEST
        if narrow and x.ndim == 3 and min(np.subtract(x.shape[1:], self._kernel)) >= 0:
            windows = sliding_window_view(x, (len(x), *self._kernel))[0]
            rows, columns = rng.integers(windows.shape[:2], size=(PATCHES, 2)).T
            patches = windows[rows, columns].reshape(PATCHES, -1).astype(np.float64)
            self._products = self._products + patches.T @ patches
            self._sums, self._count = self._sums + patches.sum(axis=0), self._count + PATCHES

    def means(self) -> np.ndarray:
        """(groups, inputs to one output)."""
        channels = np.mean(self._means, axis=0).reshape(-1, self._inputs)
        return channels.repeat(math.prod(self._kernel), axis=1)

    def covariance(self) -> np.ndarray | None:
        if not self._count:
            return None
        mean = self._sums / self._count
        return self._products / self._count - np.outer(mean, mean)


def round_weights(steps: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Round (outputs, inputs) weights, given in steps, with the strongest input first."""
    order = np.argsort(-covariance.diagonal())
    damping = DAMPING * covariance.diagonal().mean() + 1e-12
    damped = covariance[np.ix_(order, order)] + damping * np.eye(len(order))
    spread = np.linalg.cholesky(np.linalg.inv(damped)).T
    inputs = np.ascontiguousarray(steps.T[order], np.float64)  # so that each update is one block
    for j, row in enumerate(spread):
        error = inputs[j] - inputs[j].round().clip(-LARGEST_STEP, LARGEST_STEP)
        inputs[j:] -= np.outer(row[j:] / row[j], error)
    return inputs[np.argsort(order)].T.round()


def compensate_rounding(
    quantised: onnx.ModelProto, exact: onnx.ModelProto, crops: np.ndarray
) -> None:
    """Change `quantised`, whose nodes have the names that they have in `exact`."""
    graph, rng = quantised.graph, np.random.default_rng(0)
    floats = {tensor.name: numpy_helper.to_array(tensor) for tensor in exact.graph.initializer}
    stored = {tensor.name: tensor for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    nodes = {node.name: node for node in graph.node}
    layers = [
        layer
        for layer in exact.graph.node
        if layer.op_type == "Conv"
        and set(layer.input[1:]) <= set(floats)
        and nodes[layer.name].input[1] in makers  # or else it was left in floats
    ]
    if not layers:
        return
    seen = {layer.name: PatchStatistics(floats[layer.input[1]].shape) for layer in layers}
    inputs = [layer.input[0] for layer in layers]
    for values in capture_activations(exact, inputs, crops[:PICTURES]):
        for layer in layers:
            seen[layer.name].add(values[layer.input[0]][0], rng)

    for layer in layers:
        node, moments = nodes[layer.name], seen[layer.name]
        kept, scales = (stored[name] for name in makers[node.input[1]].input[:2])
        scale = numpy_helper.to_array(scales).reshape(-1, 1)
        weights = floats[layer.input[1]].reshape(kept.dims[0], -1)
        shared = sum(other.input[1] == layer.input[1] for other in layers) > 1
        if not shared and (covariance := moments.covariance()) is not None:
            kept.raw_data = round_weights(weights / scale, covariance).astype(np.int8).tobytes()
        errors = numpy_helper.to_array(kept).reshape(weights.shape) * scale - weights
        means = moments.means()
        offset = (errors * means.repeat(len(weights) // len(means), axis=0)).sum(axis=1)
        bias = sum(floats[name] for name in layer.input[2:]) - offset
        node.input[2:] = [f"{node.name}.bias"]
        graph.initializer.append(numpy_helper.from_array(bias, node.input[2]))
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)

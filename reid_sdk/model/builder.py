"""Adding nodes to an ONNX graph.

This is kept over onnxscript's GraphBuilder. Written with that (0.7), `wrap._surround` gave the same
embeddings in 32 lines against 26, since our work is splicing other people's graphs, not writing new
ones. It would also add sympy and three more packages, 37 MB, to a base install, and half a second
of imports when a named model is first used.
"""

from __future__ import annotations

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 8


class Builder:
    """Collects nodes and constants under names that start with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: str, output: str = "", **attributes: object) -> str:
        name = f"{self._prefix}.{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output or name], name, **attributes))  # type: ignore[arg-type]
        return output or name

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"{self._prefix}.constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def integers(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def replace_nodes_of(self, graph: onnx.GraphProto) -> None:
        """Make our nodes the graph's, and drop whatever its outputs no longer need."""
        needed, kept = {output.name for output in graph.output}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [t for t in (*graph.initializer, *self.constants) if t.name in needed]
        graph.CopyFrom(helper.make_graph(kept[::-1], "reid", graph.input, graph.output, constants))

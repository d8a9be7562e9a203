"""Freeing a graph from the batch size that it was exported with."""

from __future__ import annotations

import onnx

from export.foreign.builder import Builder
from reid_sdk.model import dimensions


def free_batch(model: onnx.ModelProto) -> None:
    """Rewrite the constants that hold the batch size. The input must have a fixed shape.

    Tensors are taken to have the batch in their first axis. The parity check catches the rest.
    """
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {v.name: dimensions(v) for v in (*inferred.value_info, *inferred.output)}
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    images, frozen = graph.input[0].name, dimensions(graph.input[0])[0]
    varying, new = {images}, Builder("batch")
    batch = new.node("Shape", images, end=1)

    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
            shape = shapes.get(node.output[0], [])
            known = bool(shape) and all(shape)
            fixed = [at for at, name in enumerate(node.input) if name and name not in varying]
            if node.op_type == "Reshape" and known and fixed == [1]:
                node.input[1] = new.integers([-1, *shape[1:]])
            elif node.op_type == "Expand" and known and fixed == [1]:
                node.input[1] = new.integers([1, *shape[1:]])  # 1 broadcasts to any batch
            elif node.op_type == "Resize" and known and 3 in fixed:
                node.input[3] = new.node("Concat", batch, new.integers(shape[1:]), axis=0)
            elif node.op_type == "Concat" and len(shape) > 1 and shape[0] == frozen:
                for at in fixed:  # such as a transformer's class token
                    row = new.node("Slice", node.input[at], new.integers([0]), new.integers([1]))
                    ones = new.integers([1] * (len(shape) - 1))
                    node.input[at] = new.node(
                        "Expand", row, new.node("Concat", batch, ones, axis=0)
                    )
        new.nodes.append(node)
    new.replace_nodes_of(graph)

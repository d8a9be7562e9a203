"""Rewrites that need to know each tensor's shape, so the input must have a fixed one."""

from __future__ import annotations

import onnx

from reid_sdk.model.builder import Builder
from reid_sdk.model.file import dimensions


def free_batch(model: onnx.ModelProto) -> None:
    """Rewrite the constants that hold the batch size.

    Tensors are taken to have the batch in their first axis. The parity check catches the rest.
    """
    graph, shapes = model.graph, _shapes(model)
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
                    row = new.node("Gather", node.input[at], new.integers([0]))
                    ones = new.integers([1] * (len(shape) - 1))
                    repeats = new.node("Concat", batch, ones, axis=0)
                    node.input[at] = new.node("Expand", row, repeats)
        new.nodes.append(node)
    new.replace_nodes_of(graph)


def squeeze_in_place_of_indexing(model: onnx.ModelProto) -> None:
    """FastReID ends in `features[..., 0, 0]`, which OpenVINO gets wrong in an INT8 graph."""
    shapes, new = _shapes(model), Builder("squeeze")
    for node in model.graph.node:
        if node.op_type == "Gather" and shapes.get(node.input[1]) == []:
            shape, axis = shapes.get(node.input[0], []), next((a.i for a in node.attribute), 0)
            if len(shape) > 2 and axis % len(shape) and shape[axis] == 1:
                new.node("Squeeze", node.input[0], new.integers([axis]), output=node.output[0])
                continue
        new.nodes.append(node)
    new.replace_nodes_of(model.graph)


def _shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    values = (v for v in (*graph.value_info, *graph.output) if v.type.tensor_type.HasField("shape"))
    return {v.name: dimensions(v) for v in values} | {t.name: [*t.dims] for t in graph.initializer}

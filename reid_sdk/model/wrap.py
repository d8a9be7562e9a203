"""Putting our input and output around another toolkit's network."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from reid_sdk.errors import ModelError
from reid_sdk.images import Size
from reid_sdk.model.builder import Builder
from reid_sdk.model.file import ModelFile, dimensions
from reid_sdk.model.manifest import Manifest, Precision
from reid_sdk.model.original import read_original
from reid_sdk.model.presets import Preprocessing
from reid_sdk.model.rewrites import free_batch, squeeze_in_place_of_indexing

MOST_VALUES = 16384  # in an embedding


def wrap(
    path: Path,
    method: str,
    preprocessing: Preprocessing,
    size: Size | None = None,
    output: str | None = None,
) -> tuple[ModelFile, Callable[[np.ndarray], list[np.ndarray]]]:
    """Return the model, and the original as its own toolkit would run it."""
    original = read_original(path, size, output)
    model = original.graph
    batch, _, height, width = dimensions(model.graph.input[0])
    shape = list(original.network.output(original.output).partial_shape.get_max_shape())
    is_flat = len(shape) > 1 and max(shape[1:]) == math.prod(shape[1:]) <= MOST_VALUES
    if not is_flat or shape[0] != batch:
        raise ModelError(f"{path}: its output is {shape}, and not one embedding for each picture")
    squeeze_in_place_of_indexing(model)
    if original.frozen:
        free_batch(model)
    identity = f"{original.digest}{(*preprocessing, height, width)}"
    manifest = Manifest(
        name=path.stem,
        method=method,
        height=height,
        width=width,
        dimension=max(shape[1:]),
        precision=_precision(model.graph),
        space=hashlib.sha256(identity.encode()).hexdigest()[:16],
    )
    _surround(model.graph, preprocessing, manifest)
    model.ClearField("doc_string")
    wrapped = ModelFile.assemble(model, manifest, str(path))
    return wrapped, lambda crops: [original.run(preprocessing.prepare(crops))]


def _surround(graph: onnx.GraphProto, preprocessing: Preprocessing, manifest: Manifest) -> None:
    for tensor in (*graph.input, *graph.output, *graph.initializer):  # its names may be ours
        tensor.name = f"net.{tensor.name}"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and f"net.{name}" for name in names]
        for note in ("name", "doc_string", "metadata_props"):  # stack traces, with their paths
            node.ClearField(note)
        node.name = node.output[0]

    new, x = Builder("reid"), "images"
    if preprocessing.order == "bgr":
        x = new.node("Gather", x, new.integers([2, 1, 0]), axis=1)
    if any(preprocessing.mean):
        x = new.node("Sub", x, new.constant(np.reshape(preprocessing.mean, (1, 3, 1, 1))))
    x = new.node("Mul", x, new.constant(1 / np.reshape(preprocessing.std, (1, 3, 1, 1))))
    new.node("Cast", x, to=graph.input[0].type.tensor_type.elem_type, output=graph.input[0].name)
    new.nodes += graph.node
    x = new.node("Cast", new.node("Flatten", graph.output[0].name), to=TensorProto.FLOAT)
    length = new.node("Clip", new.node("ReduceL2", x, new.integers([1])), new.constant(1e-12))
    new.node("Div", x, length, output="embeddings")

    for value, name, shape in (
        (graph.input[0], "images", [3, *manifest.size]),
        (graph.output[0], "embeddings", [manifest.dimension]),
    ):
        value.CopyFrom(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape]))
    new.replace_nodes_of(graph)


def _precision(graph: onnx.GraphProto) -> Precision:
    if any(node.op_type == "DequantizeLinear" for node in graph.node):
        return "int8"
    half = any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer)
    return "fp16" if half else "fp32"

"""Adding a last layer to a model file, whose own network we cannot train."""

from __future__ import annotations

import hashlib

import numpy as np

from reid_sdk.evaluation.reference import with_reference
from reid_sdk.model import ModelFile
from reid_sdk.model.builder import Builder


def append_projection(model: ModelFile, mean: np.ndarray, matrix: np.ndarray) -> ModelFile:
    """Each embedding e becomes unit((e - mean) @ matrix), in a space of its own."""
    space = hashlib.sha256(model.manifest.space.encode() + mean.tobytes() + matrix.tobytes())
    proto, new = model.graph(), Builder(prefix := space.hexdigest()[:16])
    output, inner = proto.graph.output[0].name, f"{prefix}.input"
    for node in proto.graph.node:
        for names in (node.input, node.output):
            names[:] = [inner if name == output else name for name in names]
    new.nodes += proto.graph.node
    x = new.node("MatMul", new.node("Sub", inner, new.constant(mean)), new.constant(matrix))
    length = new.node("Sqrt", new.node("ReduceSum", new.node("Mul", x, x), new.integers([1])))
    new.node("Div", x, length, output=output)
    new.replace_nodes_of(proto.graph)
    manifest = model.manifest.model_copy(update={"space": prefix})
    return with_reference(ModelFile.assemble(proto, manifest, model.origin))

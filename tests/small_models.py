"""Small ONNX networks written by hand, and what they compute, written again in NumPy."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Manifest, Matcher

SIZE = Size(32, 16)
_rng = np.random.default_rng(0)
KERNELS = (_rng.standard_normal((8, 3, 8, 8)) / 8).astype(np.float32)  # one step a patch
HEAD = _rng.standard_normal((64, 16)).astype(np.float32)


def figures(count, size=SIZE):
    return np.array([draw_figure(n, n, size=size) for n in range(count)], np.uint8)


def graph_of(nodes, constants, inputs, outputs, opset=18):
    def tensors(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    weights = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "small", tensors(inputs), tensors(outputs), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def small_model(*, gated=False, gain=1.0):
    """An FP32 model file with a feature map as its second output. `gain` scales its inside."""
    node = helper.make_node
    nodes = [
        node("Conv", ["images", "kernels"], ["sums"], strides=[8, 8]),
        node("Sigmoid" if gated else "Relu", ["sums"], ["maps"]),
        node("Flatten", ["maps"], ["flat"]),
        node("MatMul", ["flat", "head"], ["raw"]),
        node("ReduceL2", ["raw", "axes"], ["length"]),
        node("Clip", ["length", "least"], ["safe"]),
        node("Div", ["raw", "safe"], ["embeddings"]),
    ]
    constants = {"kernels": KERNELS * gain, "head": HEAD, "axes": [1], "least": np.float32(1e-12)}
    outputs = {"embeddings": ["batch", 16], "maps": ["batch", 8, 4, 2]}
    manifest = Manifest(
        name="small",
        method="test",
        height=SIZE.height,
        width=SIZE.width,
        dimension=16,
        precision="fp32",
        space=f"small-{gated}-{gain}",
        matcher=Matcher(shape=(8, 4, 2), weights=(1.0,) * 8, bias=0),
    )
    graph = graph_of(nodes, constants, {"images": ["batch", 3, *SIZE]}, outputs)
    return ModelFile.assemble(graph, manifest, "small")


def small_network(pixels, *, gated=False):
    """The embeddings and maps for (N, H, W, 3) floats."""
    sums = np.einsum("nyaxbc,ocab->noyx", pixels.reshape(-1, 4, 8, 2, 8, 3), KERNELS)
    maps = 1 / (1 + np.exp(-sums)) if gated else sums.clip(0)
    raw = maps.reshape(-1, 64) @ HEAD
    return [raw / np.linalg.norm(raw, axis=1, keepdims=True), maps]

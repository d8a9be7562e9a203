"""Another toolkit's file as it is: read, given a fixed shape, and run for comparison."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
from google.protobuf.message import DecodeError

from reid_sdk.errors import ModelError, one_line
from reid_sdk.images import Size
from reid_sdk.model.builder import IR_VERSION, OPSET
from reid_sdk.model.file import LARGEST, dimensions
from reid_sdk.model.manifest import METADATA_KEY
from reid_sdk.model.openvino_ir import to_onnx

UNREADABLE = (
    DecodeError,
    ValueError,
    RuntimeError,
    onnx.checker.ValidationError,
    onnx.version_converter.ConvertError,
    onnx.shape_inference.InferenceError,
)
FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


@dataclass(frozen=True)
class Original:
    graph: onnx.ModelProto  # one input, of a fixed shape, and one output
    network: ov.Model  # the file itself, untouched by our conversion
    output: str
    frozen: bool  # whether its maker fixed the batch size
    digest: str

    def run(self, images: np.ndarray) -> np.ndarray:
        """(N, D), through batches of the size that it was made for."""
        compiled = ov.Core().compile_model(self.network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        shape = tuple(self.network.input().shape)
        batches = np.resize(images, (-(-len(images) // shape[0]), *shape))
        rows = [compiled(batch)[self.output].reshape(shape[0], -1) for batch in batches]
        return np.concatenate(rows, dtype=np.float32)[: len(images)]


def read_original(path: Path, size: Size | None, output: str | None) -> Original:
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    if path.suffix.lower() in (".pt", ".pth", ".tar", ".tlt", ".etlt", ".engine"):
        raise ModelError(f"{path}: export it to ONNX with its own toolkit first")
    if path.stat().st_size > LARGEST:
        raise ModelError(f"{path}: over 2 GB, which is the most that a model file holds")
    read = _read_intel if path.suffix.lower() == ".xml" else _read_onnx
    try:
        graph, network, frozen, weights = read(path, size)
    except UNREADABLE as error:
        reason = one_line(error)
        raise ModelError(f"{path}: cut off, or not a model that we can read: {reason}") from error
    names = [value.name for value in graph.graph.output]
    if output not in names and (output or len(names) > 1):
        raise ModelError(f"{path}: give --output, as one of {', '.join(names)}")
    chosen = graph.graph.output.pop(names.index(output or names[0]))
    graph.graph.ClearField("output")
    graph.graph.output.append(chosen)
    digest = hashlib.sha256(path.read_bytes() + weights + chosen.name.encode()).hexdigest()
    return Original(graph, network, chosen.name, frozen, digest)


def _read_intel(path: Path, size: Size | None) -> tuple[onnx.ModelProto, ov.Model, bool, bytes]:
    weights = path.with_suffix(".bin")
    if not weights.is_file():
        raise ModelError(f"{path}: its weights, {weights.name}, are not beside it")
    network = ov.Core().read_model(path, weights)
    shapes = [[max(axis.min_length, 0) for axis in i.partial_shape] for i in network.inputs]
    network.reshape(_fixed_shape(shapes, size, path))
    for number, port in enumerate(network.outputs):
        if not port.names:
            port.get_tensor().set_names({f"output_{number}"})
    return to_onnx(network, str(path)), network, True, weights.read_bytes()


def _read_onnx(path: Path, size: Size | None) -> tuple[onnx.ModelProto, ov.Model, bool, bytes]:
    model = onnx.load(path, format="protobuf")
    if any(entry.key == METADATA_KEY for entry in model.metadata_props):
        raise ModelError(f"{path} is a reid-sdk model already: use it as it is")
    onnx.checker.check_model(model)
    graph = model.graph
    if any(a.HasField("g") for node in graph.node for a in node.attribute):
        raise ModelError(f"{path} has branches or loops: export it with a fixed height and width")
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]  # old files list both
    shape = _fixed_shape([dimensions(value) for value in inputs], size, path)
    frozen, kind = dimensions(inputs[0])[0] > 0, inputs[0].type.tensor_type.elem_type
    if kind not in FLOATS:
        raise ModelError(f"{path} takes {onnx.TensorProto.DataType.Name(kind)}, and not floats")
    network = ov.Core().read_model(model.SerializeToString())
    network.reshape(shape)
    weights = b"".join(tensor.raw_data for tensor in graph.initializer)

    images = onnx.helper.make_tensor_value_info(inputs[0].name, kind, shape)
    graph.ClearField("input")
    graph.ClearField("value_info")
    graph.input.append(images)
    model.ir_version = max(model.ir_version, IR_VERSION)
    if any(entry.domain == "" and entry.version < OPSET for entry in model.opset_import):
        model = onnx.version_converter.convert_version(model, OPSET)
    return model, network, frozen, weights


def _fixed_shape(inputs: list[list[int]], size: Size | None, path: Path) -> list[int]:
    if len(inputs) != 1 or len(inputs[0]) != 4 or inputs[0][1] not in (0, 3):
        raise ModelError(f"{path} takes {inputs}, and not one batch of pictures as (N, 3, H, W)")
    batch, _, *own = inputs[0]
    if not size and not all(own):
        raise ModelError(f"{path} takes any size: give the one it was trained at, as --size H W")
    if size and any(side not in (0, asked) for side, asked in zip(own, size, strict=True)):
        raise ModelError(f"{path} takes only {own[0]}x{own[1]}: leave --size out")
    return [batch or 1, 3, *(size or own)]

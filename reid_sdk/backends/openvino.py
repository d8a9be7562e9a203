"""OpenVINO on the CPU."""

from __future__ import annotations

import threading
from queue import SimpleQueue

import numpy as np
import onnx
import openvino as ov

from reid_sdk.errors import ModelError
from reid_sdk.model import ModelFile

SETTINGS = {
    "PERFORMANCE_HINT": "THROUGHPUT",
    # Left alone, OpenVINO picks bf16 or fp16 on some processors, and matches would vary by machine.
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}
# The bindings set themselves up in the first inference, and deadlock if two threads are in it.
_FIRST_RUN = threading.Lock()


class OpenVinoBackend:
    """Blocking requests from a pool. Callbacks could deadlock when a model is freed."""

    device = "cpu"
    batch = 8

    def __init__(self, model: ModelFile) -> None:
        core = ov.Core()
        try:
            graph = core.read_model(_unsigned_after_relu(model.graph()).SerializeToString())
            compiled = core.compile_model(_taking_crops(graph), "CPU", SETTINGS)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise ModelError(f"{model.origin}: OpenVINO cannot load it: {reason}") from error
        self.streams: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(self.streams):
            self._idle.put(compiled.create_infer_request())
        with _FIRST_RUN:
            self.run(np.zeros((1, *model.manifest.size, 3), np.uint8))

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        request = self._idle.get()
        try:
            return list(request.infer(crops, share_inputs=True).values())
        finally:
            self._idle.put(request)

    def close(self) -> None:
        del self._idle


def _taking_crops(graph: ov.Model) -> ov.Model:
    """Move colour order, layout and scaling into the graph, so that uint8 crops go straight in."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_layout(ov.Layout("NCHW")).reverse_channels()
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    return steps.build()


def _unsigned_after_relu(model: onnx.ModelProto) -> onnx.ModelProto:
    """Hold what cannot be negative as uint8 at the same scale, which x86 multiplies faster."""
    graph = model.graph
    positive = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    zeros = {
        tensor.name
        for tensor in graph.initializer
        if tensor.data_type == onnx.TensorProto.INT8
        and not tensor.dims
        and onnx.numpy_helper.to_array(tensor) == 0
    }
    unsigned = onnx.numpy_helper.from_array(np.zeros((), np.uint8), "reid_sdk.unsigned_zero")
    graph.initializer.append(unsigned)
    graph.ClearField("value_info")
    for node in graph.node:
        converts = node.op_type in ("QuantizeLinear", "DequantizeLinear")
        if converts and node.input[0] in positive and node.input[-1] in zeros:
            node.input[-1] = unsigned.name
            if node.op_type == "QuantizeLinear":
                positive.add(node.output[0])
    return model

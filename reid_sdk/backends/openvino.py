"""OpenVINO on the CPU."""

from __future__ import annotations

import math
import threading
from queue import SimpleQueue

import numpy as np
import openvino as ov

from reid_sdk.backends.base import Network, UnavailableError
from reid_sdk.errors import ModelError, one_line
from reid_sdk.images import Size
from reid_sdk.model.onnx_schema import ModelProto, TensorProto

SETTINGS = {
    "PERFORMANCE_HINT": "THROUGHPUT",
    # Left alone, OpenVINO picks bf16 or fp16 on some processors, and matches would vary by machine.
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}
# OpenVINO fuses a network's gates, such as OSNet's, only for a fixed batch, which saves a quarter
# of the time. Other networks run as fast with any batch, and so compile only once.
GATES = ("Sigmoid", "HardSigmoid")
ANY, FIXED_BATCHES = -1, (4, 1)
PIXELS_A_PASS = 2**18  # a pass has a fixed cost, which small crops need a larger batch to repay
# The bindings set themselves up in the first inference, and deadlock if two threads are in it.
_FIRST_RUN = threading.Lock()


class OpenVinoBackend:
    """Blocking requests from a pool. Callbacks could deadlock when a model is freed."""

    batch = 8

    def __init__(self, model: Network, *, bf16: bool = False) -> None:
        self.largest = min(max(PIXELS_A_PASS // math.prod(model.size), self.batch), 32)
        core = ov.Core()
        self.device, settings = _device(core, bf16)
        try:
            compiled = compile_batches(core, model.graph(), model.size, settings)
        except RuntimeError as error:
            reason = one_line(error)
            raise ModelError(f"{model.origin}: OpenVINO cannot load it: {reason}") from error
        self.streams: int = compiled[min(compiled)].get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: SimpleQueue[dict[int, ov.InferRequest]] = SimpleQueue()
        for _ in range(self.streams):
            self._idle.put({count: each.create_infer_request() for count, each in compiled.items()})
        with _FIRST_RUN:
            shape = self.run(np.zeros((1, *model.size, 3), np.uint8))[0].shape
        if shape != (1, model.dimension):
            raise ModelError(f"{model.origin}: OpenVINO gives {shape}, and not one embedding")

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        requests = self._idle.get()
        try:
            if ANY in requests:
                return list(requests[ANY].infer(crops, share_inputs=True).values())
            parts = []
            for count, request in requests.items():
                while len(crops) >= count:
                    parts.append(request.infer(crops[:count], share_inputs=True).values())
                    crops = crops[count:]
            return [np.concatenate(output) for output in zip(*parts, strict=True)]
        finally:
            self._idle.put(requests)

    def close(self) -> None:
        del self._idle


class FrameBackend:
    """For a detector: every core works on one frame, and each thread has a request of its own."""

    batch = largest = streams = 1

    def __init__(
        self, graph: ov.Model, *, rgb: bool = False, white: float = 255, bf16: bool = False
    ) -> None:
        """`graph` takes one picture, of a fixed size."""
        core, blank = ov.Core(), np.zeros((1, *tuple(graph.input().shape)[2:], 3), np.uint8)
        self.device, settings = _device(core, bf16)
        self._compiled = core.compile_model(
            _taking_crops(graph, rgb, white), "CPU", settings | {"PERFORMANCE_HINT": "LATENCY"}
        )
        self._own = threading.local()
        with _FIRST_RUN:
            self.run(blank)

    @classmethod
    def from_onnx(cls, model: Network, *, bf16: bool = False) -> FrameBackend:
        return cls(ov.Core().read_model(model.data), rgb=model.rgb, white=model.white, bf16=bf16)

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        return list(self._own.request.infer(crops, share_inputs=True).values())

    def close(self) -> None:
        del self._own, self._compiled


def compile_batches(
    core: ov.Core, proto: ModelProto, size: Size, settings: dict[str, object]
) -> dict[int, ov.CompiledModel]:
    """By the size of batch that each takes, largest first."""
    gated = any(node.op_type in GATES for node in proto.graph.node)
    graph = _taking_crops(core.read_model(_unsigned_after_relu(proto).SerializeToString()))
    compiled = {}
    for count in FIXED_BATCHES if gated else (ANY,):
        graph.reshape([count, *size, 3])
        compiled[count] = core.compile_model(graph, "CPU", settings)
    return compiled


def _device(core: ov.Core, bf16: bool) -> tuple[str, dict[str, object]]:
    """Its name, and its settings."""
    if not bf16:
        return "cpu", SETTINGS
    if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise UnavailableError("this processor has no bfloat16 instructions: use 'cpu'")
    return "cpu-bf16", SETTINGS | {"INFERENCE_PRECISION_HINT": "bf16"}


def _taking_crops(graph: ov.Model, rgb: bool = True, white: float = 1) -> ov.Model:
    """Move colour order, layout and scaling into the graph, so that uint8 crops go straight in."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_layout(ov.Layout("NCHW"))
    if rgb:
        steps.input().preprocess().reverse_channels()
    steps.input().preprocess().convert_element_type(ov.Type.f32)
    if white != 255:
        steps.input().preprocess().scale(255 / white)
    return steps.build()


def _unsigned_after_relu(model: ModelProto) -> ModelProto:
    """Hold what cannot be negative as uint8 at the same scale, which x86 multiplies faster."""
    graph = model.graph
    positive = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    zeros = {
        tensor.name
        for tensor in graph.initializer
        if tensor.data_type == TensorProto.INT8
        and not tensor.dims
        and not any([*tensor.raw_data, *tensor.int32_data])
    }
    unsigned = graph.initializer.add(
        name="reid_sdk.unsigned_zero", data_type=TensorProto.UINT8, int32_data=[0]
    )
    graph.ClearField("value_info")
    for node in graph.node:
        converts = node.op_type in ("QuantizeLinear", "DequantizeLinear")
        if converts and node.input[0] in positive and node.input[-1] in zeros:
            node.input[-1] = unsigned.name
            if node.op_type == "QuantizeLinear":
                positive.add(node.output[0])
    return model

"""OpenVINO on the CPU."""

from __future__ import annotations

import math
import threading
from functools import cached_property
from queue import SimpleQueue

import numpy as np
import openvino as ov

from reid_sdk.backends.base import Network, UnavailableError
from reid_sdk.backends.openvino_graph import pool_instance_norms, read_graph, taking_crops
from reid_sdk.errors import ModelError, one_line
from reid_sdk.images import Size
from reid_sdk.model.onnx_schema import ModelProto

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
# One crop after another would leave the other cores idle, so from this many in a row each is
# split over a few threads. That takes a second compilation, which a short job would not repay.
LONE_PASSES, SPLIT_THREADS = 16, 4
# The bindings set themselves up in the first inference, and deadlock if two threads are in it.
_FIRST_RUN = threading.Lock()


class OpenVinoBackend:
    """Blocking requests from a pool. Callbacks could deadlock when a model is freed."""

    batch = 8

    def __init__(self, model: Network, *, bf16: bool = False) -> None:
        self.largest = min(max(PIXELS_A_PASS // math.prod(model.size), self.batch), 32)
        self._model, self._lone = model, 0
        core = ov.Core()
        self.device, self._settings = _device(core, bf16)
        try:
            compiled = compile_batches(core, model.graph(), model.size, self._settings)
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
                alone = len(crops) == 1 and 0 < self._idle.qsize() == self.streams - 1
                self._lone = self._lone + 1 if alone else 0
                request = self._split if alone and self._lone > LONE_PASSES else requests[ANY]
                return list(request.infer(crops, share_inputs=True).values())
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
        vars(self).pop("_split", None)

    @cached_property
    def _split(self) -> ov.InferRequest:
        """Only a pass that found every stream idle uses it, so no two share it."""
        threads = min(self.streams, SPLIT_THREADS)
        settings = self._settings | {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
        }
        compiled = compile_batches(ov.Core(), self._model.graph(), self._model.size, settings)
        return compiled[ANY].create_infer_request()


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
            taking_crops(graph, rgb, white), "CPU", settings | {"PERFORMANCE_HINT": "LATENCY"}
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
    kinds = {node.op_type for node in proto.graph.node}
    gated, graph = not kinds.isdisjoint(GATES), read_graph(core, proto)
    if "QuantizeLinear" in kinds and not gated:
        pool_instance_norms(graph)
    graph, compiled = taking_crops(graph), {}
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

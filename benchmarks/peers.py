"""Other people's models under $REID_DATA/peers, each run in the fastest way that we found."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue

import reid_sdk  # noqa: F401 (switches OpenVINO's telemetry off)

# isort: split
import cv2
import numpy as np
import openvino as ov

from benchmarks.research_data import DATA

FILES = {
    "OSNet x0.25": "osnet_x0_25_msmt17.onnx",
    **{
        f"Intel {n}": f"omz-{n}/person-reidentification-retail-{n}.xml"
        for n in ("0288", "0287", "0286", "0277")
    },
}
FASTEST = ("OSNet x0.25", "Intel 0288")
HEIGHT, WIDTH = 256, 128


class Peer:
    """OpenVINO at the precision that it picks, with decoding overlapped and preprocessing fused."""

    def __init__(self, name: str, batch: int = 4, hint: str = "THROUGHPUT") -> None:
        core, self._batch = ov.Core(), batch
        model = core.read_model(DATA / "peers" / FILES[name])
        model.reshape([batch, 3, HEIGHT, WIDTH])
        processor = ov.preprocess.PrePostProcessor(model)
        processor.input().tensor().set_layout(ov.Layout("NHWC")).set_element_type(ov.Type.u8)
        processor.input().model().set_layout(ov.Layout("NCHW"))
        steps = processor.input().preprocess().convert_element_type(ov.Type.f32)
        if name.startswith("OSNet"):  # Intel's take raw BGR
            steps.reverse_channels().mean([123.675, 116.28, 103.53]).scale([58.395, 57.12, 57.375])
        compiled = core.compile_model(processor.build(), "CPU", {"PERFORMANCE_HINT": hint})
        self._idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") + 1):
            self._idle.put(compiled.create_infer_request())

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._idle.qsize())

    def embed(self, pictures: Sequence[Path | np.ndarray]) -> np.ndarray:
        parts = [pictures[at : at + self._batch] for at in range(0, len(pictures), self._batch)]
        rows = np.vstack(list((self._pool.map if len(parts) > 1 else map)(self._run, parts)))
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def embed_boxes(self, frame: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
        return self.embed([frame[y1:y2, x1:x2] for x1, y1, x2, y2 in xyxy.astype(int).tolist()])

    def _run(self, pictures: Sequence[Path | np.ndarray]) -> np.ndarray:
        crops = np.zeros((self._batch, HEIGHT, WIDTH, 3), np.uint8)
        for at, picture in enumerate(pictures):
            pixels = cv2.imread(str(picture)) if isinstance(picture, Path) else picture
            cv2.resize(pixels, (WIDTH, HEIGHT), crops[at])
        request = self._idle.get()
        rows = request.infer(crops, share_inputs=True)[0]
        self._idle.put(request)
        return rows.reshape(self._batch, -1)[: len(pictures)]

"""What the fork server does once, for every process that `tests.forking` starts."""

import logging
from importlib import import_module

from export.checkpoint import OPSET
from tests.shortcuts import list_operators_once, spare_modules_from_collection

SLOW = (
    "faiss",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "onnxruntime.quantization",
    "onnxscript.optimizer",
    "reid_sdk.backends.openvino",
    "reid_sdk.cli",
    "tests.docs.processes",
    "torch._dynamo",
    "torch.export._trace",
    "torch.onnx._internal.exporter._compat",
    "trackers",
    "training.pipeline",
)

for name in SLOW:
    import_module(name)
logging.getLogger("torch.onnx").setLevel(logging.ERROR)
list_operators_once()(opset_version=OPSET)
spare_modules_from_collection()

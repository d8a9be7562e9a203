"""Work that the tests would repeat, and smaller inputs for those that check no rate or accuracy."""

import atexit
import gc
from functools import cache

from export import quantization
from reid_sdk.evaluation import open_set
from reid_sdk.matching import quality

KEPT = 6  # compiled networks


def use_fewer_pictures(monkeypatch):
    """In calibrations, INT8 conversions and BatchNorm's statistics. Every step still runs."""
    monkeypatch.setattr(quality, "STRENGTHS", 2)
    monkeypatch.setattr(quality, "DRAWN", quality.DRAWN[: 2 * quality.GROUP])
    monkeypatch.setattr(open_set, "DRAWS", 6)
    monkeypatch.setattr(quantization, "CALIBRATION_PICTURES", 16)
    monkeypatch.setattr("training.methods.mcrn.method.STATISTICS_BATCHES", 2)


def skip_curves(monkeypatch):
    """The plot takes longer than a tiny run does."""
    monkeypatch.setattr("training.engine.run_folder.plot_curves", lambda history, path: None)


def compile_networks_once(monkeypatch):
    """Each backend still has requests of its own, and closes them."""
    from reid_sdk.backends import openvino

    compile_batches, kept = openvino.compile_batches, {}

    def remembered(core, proto, size, settings):
        key = proto.graph.SerializeToString(), size, *settings.items()
        kept[key] = compiled = kept.pop(key, None) or compile_batches(core, proto, size, settings)
        for oldest in list(kept)[:-KEPT]:
            kept.pop(oldest, None)
        return compiled

    monkeypatch.setattr(openvino, "compile_batches", remembered)


def spare_modules_from_collection():
    """Or each full collection walks all of torch, and after a fork copies its pages."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # or triton would list its objects as leaks


def list_operators_once():
    """Torch's exporter would parse the source of every operator again for each network."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    return ONNXRegistry.from_torchlib

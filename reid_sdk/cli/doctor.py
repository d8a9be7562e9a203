"""`reid doctor`."""

from __future__ import annotations

import os
import platform
from importlib.metadata import distributions

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.run import printable
from reid_sdk.errors import ReidError
from reid_sdk.figures import draw_figure

SHOWN = ("reid-sdk", "numpy", "opencv", "openvino", "onnxruntime", "tensorrt", "faiss", "torch")
EXCLUSIVE = ("opencv-", "onnxruntime")  # builds that overwrite each other's files


def doctor(model: options.ModelOption = None, device: options.DeviceOption = "auto") -> None:
    """Check the installation, and describe the model and the terms of its data."""
    versions = {d.name.lower().replace("_", "-"): d.version for d in distributions()}
    installed = sorted(
        name for name in versions if name.startswith(SHOWN) and "telemetry" not in name
    )
    _show("Machine", f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    _show("Python", platform.python_version())
    _show("Packages", ", ".join(f"{name} {versions[name]}" for name in installed))
    with ReIdentifier(model, device=device) as reid:
        reid.embed(draw_figure(0))
    manifest, provenance = reid.manifest, reid.manifest.provenance
    _show("Device", f"{reid.device}: a test picture embeds")
    _show("Model", f"{manifest.name}, {manifest.precision}, space {manifest.space}")
    _show("Shape", f"{manifest.height}x{manifest.width} in, {manifest.dimension} values out")
    _show("Identify", "calibrated" if manifest.calibration else "needs reid calibrate")
    _show("Trained on", ", ".join(provenance.data) or "not stated")
    for split, score in provenance.scores.items():
        _show("Score", f"{split}: rank-1 {score.rank1:.1f}, mAP {score.mean_ap:.1f}")
    _show("Terms", provenance.terms or "not stated")
    for family in EXCLUSIVE:
        if len(builds := [name for name in installed if name.startswith(family)]) > 1:
            raise ReidError(
                f"{' and '.join(builds)} overwrite each other: uninstall all, install one"
            )


def _show(topic: str, text: str) -> None:
    print(f"{topic:<12}{printable(text)}")

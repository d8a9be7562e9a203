"""`reid doctor`."""

from __future__ import annotations

import os
import platform
from typing import Annotated

import typer

from reid_sdk import ReIdentifier
from reid_sdk.backends import BACKENDS, ON_GPU, installation, nvidia
from reid_sdk.cli import options
from reid_sdk.cli.output import print_table
from reid_sdk.cli.run import printable
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DeviceError, ReidError
from reid_sdk.evaluation.backends import BackendCheck, check_backend
from reid_sdk.evaluation.reference import ReferenceVectors
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from reid_sdk.model.download import models_folder

SHOWN = ("reid-sdk", "numpy", "opencv", "openvino", "onnxruntime", "tensorrt", "faiss", "torch")


def doctor(
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    verify: Annotated[
        bool, typer.Option("--verify", help="Check and time every backend that can run here.")
    ] = False,
) -> None:
    """Check the installation, and describe the model and the terms of its data."""
    packages = installation.installed_packages()
    installed = sorted(
        name for name in packages if name.startswith(SHOWN) and "telemetry" not in name
    )
    _show("Machine", f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    _show("GPU", ", ".join(map(str, nvidia.gpus())) or "no NVIDIA GPU")
    _show("Python", platform.python_version())
    _show("Packages", ", ".join(f"{name} {packages[name].version}" for name in installed))
    _show("Downloads", str(models_folder()))
    conflicts = list(installation.conflicts(packages))  # shown now, as they can stop the next step
    mismatches = [text for gpu in nvidia.gpus() for text in installation.mismatches(gpu, packages)]
    for problem in dict.fromkeys(conflicts + mismatches):
        _show("Problem", problem)
    with ReIdentifier(model, device=device) as reid:
        reid.embed(draw_figure(0))
    manifest, provenance = reid.manifest, reid.manifest.provenance
    _show("Device", f"{reid.device}: a test picture embeds")
    if nvidia.gpus() and reid.device not in ON_GPU:
        _explain_unused_gpu(reid.embedder.model)
    _show("Model", f"{manifest.name}, {manifest.precision}, space {manifest.space}")
    _show("Shape", f"{manifest.height}x{manifest.width} in, {manifest.dimension} values out")
    _show("Identify", "calibrated" if manifest.calibration else "needs reid calibrate")
    _show("Trained on", ", ".join(provenance.data) or "not stated")
    for split, score in provenance.scores.items():
        _show("Score", f"{split}: rank-1 {score.rank1:.1f}, mAP {score.mean_ap:.1f}")
    _show("Terms", provenance.terms or "not stated")
    if conflicts:
        raise ReidError(conflicts[0])
    if verify:
        _verify(reid.embedder.model)


def _explain_unused_gpu(model: ModelFile) -> None:
    _show("Warning", "the GPU sits unused")
    for name in ON_GPU:
        try:
            Embedder(model, name).close()
            _show("", f"{name} works: choose it with --device {name}")
        except ReidError as error:
            _show("", f"{name}: {error}")


def _verify(model: ModelFile) -> None:
    reference = ReferenceVectors.read(model)
    _show("Reference", "from the model file" if reference else "none in this file: cpu stands in")
    reference = reference or ReferenceVectors.measure(model)
    checks = [check_backend(model, reference, name) for name in BACKENDS]
    print()
    print_table([_row(check) for check in checks])
    if failed := [check.backend for check in checks if check.failed]:
        raise DeviceError(f"{' and '.join(failed)} failed the check: do not use it on this machine")


def _row(check: BackendCheck) -> dict[str, object]:
    verdict = f"{'FAILED' if check.failed else 'not run'}: {check.reason}"
    return {
        "backend": check.backend,
        "cosine": None if check.cosine is None else f"{check.cosine:.5f}",
        "ms": check.ms,
        "crops/s": check.crops_per_second,
        "result": verdict if check.reason else "ok",
    }


def _show(topic: str, text: str) -> None:
    print(f"{topic:<12}{printable(text)}")

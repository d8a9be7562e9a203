"""Installed packages that do not fit this machine's GPU, or each other, and what to do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib.metadata import distributions
from typing import NamedTuple

from reid_sdk.backends.nvidia import Gpu

TURING = (7, 5)  # the oldest GPU of CUDA 13, of TensorRT from 10.5 and of cuDNN from 9.11
ONNXRUNTIME_12 = "'onnxruntime-gpu[cuda,cudnn]<1.24'"
FOR_CUDA_12 = {
    "cuda-bindings": "'cuda-bindings<13'",
    "tensorrt-cu13": "tensorrt-cu12",
    "onnxruntime-gpu": ONNXRUNTIME_12,
    "torch": "PyTorch's cu126 build",
}
# Builds that overwrite each other's files, while `pip check` passes.
EXCLUSIVE = {
    "opencv-": "uninstall all, and install one",
    "onnxruntime": "uninstall all, and install one",
    "nvidia-cudnn-cu": "keep torch and the 'cuda' device in separate environments, "
    "or install both for the same CUDA",
}


class Package(NamedTuple):
    version: str
    requires: str = ""

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.version.split(".")[:2] if part.isdecimal())


def installed_packages() -> dict[str, Package]:
    return {
        one.name.lower().replace("_", "-"): Package(one.version, " ".join(one.requires or ()))
        for one in distributions()
        if one.name
    }


def conflicts(packages: Mapping[str, Package]) -> Iterator[str]:
    for family, cure in EXCLUSIVE.items():
        if len(builds := sorted(name for name in packages if name.startswith(family))) > 1:
            yield f"{' and '.join(builds)} overwrite each other: {cure}"


def mismatches(gpu: Gpu, packages: Mapping[str, Package]) -> Iterator[str]:
    """Each cause, with its cure."""
    newer = [name for name in FOR_CUDA_12 if name in packages and _is_cuda_13(name, packages[name])]
    if gpu.capability < TURING:
        cudnn = packages.get("nvidia-cudnn-cu12")
        if newer or "tensorrt" in packages or (cudnn and cudnn.release >= (9, 11)):
            yield (
                f"{gpu} is older than Turing, which TensorRT, CUDA 13 and cuDNN 9.11 need. "
                f"In a new environment, install {ONNXRUNTIME_12} 'nvidia-cudnn-cu12<9.11' and use "
                f"--device cuda; to train, install {FOR_CUDA_12['torch']}"
            )
    elif newer and gpu.cuda and gpu.cuda < 13:
        yield (
            f"the driver runs CUDA {gpu.cuda}, and these are built for 13: {', '.join(newer)}. "
            "Install driver 580 or later, or replace them with "
            + ", ".join(FOR_CUDA_12[name] for name in newer)
        )


def _is_cuda_13(name: str, package: Package) -> bool:
    if name == "cuda-bindings":
        return package.release >= (13,)
    return "cu13" in f"{name} {package.version} {package.requires}"

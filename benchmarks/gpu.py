"""Everything that needs an NVIDIA GPU, in one command: `python -m benchmarks.gpu`.

It needs the `train` and `tensorrt` extras and the `dev` group, and no data. A step that fails or
misses its target does not stop the others, and is listed at the end.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.report import ROOT, publish, table
from reid_sdk.evaluation.timing import median_seconds
from tests.support import write_market
from training.compute.distributed import process_group
from training.engine.recipe import load_recipe
from training.pipeline import begin

BATCH, CHANNELS, LOCATIONS = 64, 128, 192  # one step of qaconv-gs
LEAST_SPEED_UP, MOST_MEMORY, MOST_GRADIENT_ERROR = 3, 0.1, 0.01
MOST_LOADING = 0.2  # of a training step
PEOPLE = 400
RECIPES = [
    ("default", ["network.deep=true"]),
    ("qaconv-gs", ["method.kernel=plain"]),
    ("qaconv-gs", ["method.kernel=triton"]),
    ("adaptive-margin", []),
    ("mcrn", []),
]
COMMANDS = [
    ["reid_sdk.cli", "doctor", "--verify"],
    ["reid_sdk.cli", "doctor", "--verify", "--model", "default-fp16"],
    ["pytest", "tests/reid_sdk/backends", "tests/export", "tests/training"],
]


def kernel() -> bool:
    from training.kernels import plain, qaconv

    torch.manual_seed(0)
    maps = torch.randn(2, BATCH, CHANNELS, LOCATIONS, device="cuda")
    halves = [side.half().requires_grad_() for side in torch.nn.functional.normalize(maps, dim=2)]
    slopes = torch.randn(2, BATCH, BATCH, LOCATIONS, device="cuda").half()

    def train(maxima: Callable, pair: list[Tensor]) -> tuple[Tensor, ...]:
        return torch.autograd.grad(maxima(*pair), pair, list(slopes.to(pair[0].dtype)))

    @torch.no_grad()
    def score(maxima: Callable, pair: list[Tensor]) -> tuple[Tensor, ...]:
        return maxima(*pair)

    rows, met = [], True
    for title, job in {"Forward": score, "Forward and backward": train}.items():
        (slow, large), (fast, small) = (
            _cost(partial(job, module.correlation_maxima, halves)) for module in (plain, qaconv)
        )
        met &= slow / fast >= LEAST_SPEED_UP and small / large <= MOST_MEMORY
        rows.append(
            {
                "FP16": title,
                "Plain pairs/s": f"{BATCH**2 / slow:,.0f}",
                "Fused pairs/s": f"{BATCH**2 / fast:,.0f}",
                "Plain MB": f"{large / 1e6:.0f}",
                "Fused MB": f"{small / 1e6:.0f}",
            }
        )
    # In FP16 the plain version rounds before it compares, and so picks other winners.
    floats = [side.detach().float().requires_grad_() for side in halves]
    exact = torch.stack(train(plain.correlation_maxima, floats))
    found = torch.stack(train(qaconv.correlation_maxima, halves))
    error = float((found - exact).norm() / exact.norm())
    note = f"Gradients differ from FP32's by {error:.2%}. On {torch.cuda.get_device_name()}."
    publish("gpu-kernel", f"{table(rows)}\n\n{note}")
    return met and error <= MOST_GRADIENT_ERROR


def _cost(job: Callable[[], object], repeats: int = 20) -> tuple[float, int]:
    """Seconds and peak bytes of one call."""

    def many() -> None:
        for _ in range(repeats):
            job()
        torch.cuda.synchronize()

    seconds = median_seconds(many, 1) / repeats
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    job()
    return seconds, torch.cuda.max_memory_allocated() - before


def training_speed(name: str, settings: list[str], data: Path, device: str) -> tuple[float, float]:
    """Images a second in the second epoch, and in fetching batches alone."""
    recipe = load_recipe(name, ["start=random", *settings])
    target = [data / "bounding_box_test"] if recipe.method.kind == "mcrn" else []
    with tempfile.TemporaryDirectory() as out, process_group(torch.device(device)) as dist:
        run = begin(recipe, [data], target, Path(out), dist)
        run.finish_epoch({})
        run.finish_epoch(run.train_epoch())
        trained = run.train_epoch()["images_per_second"]
        batches = np.random.default_rng(0).integers(len(run.encoder.images), size=(50, BATCH))
        began = time.perf_counter()
        float(sum(run.encoder.load(rows)[0, 0, 0, 0] for rows in batches))  # waits for the GPU
        return trained, batches.size / (time.perf_counter() - began)


def training() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        data = write_market(Path(folder, "drawn"), train=PEOPLE, test=PEOPLE)
        speeds = [training_speed(name, settings, data, "cuda") for name, settings in RECIPES]
    rows = [
        {
            "Images/s": " ".join([name, *settings]),
            "Training": f"{trained:,.0f}",
            "Loading alone": f"{loaded:,.0f}",
        }
        for (name, settings), (trained, loaded) in zip(RECIPES, speeds, strict=True)
    ]
    publish("gpu-training", f"{table(rows)}\n\nOn {torch.cuda.get_device_name()}.")
    return all(trained / loaded <= MOST_LOADING for trained, loaded in speeds)


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch sees no GPU, so nothing was run")
    publishing = [flag for flag in sys.argv if flag == "--publish"]
    for step in (kernel, training):
        if step.__name__ in sys.argv:
            raise SystemExit(0 if step() else f"{step.__name__} missed its target")
    steps = [*COMMANDS, *(["benchmarks.gpu", name, *publishing] for name in ("kernel", "training"))]
    failed = [
        " ".join(step)
        for step in steps
        if subprocess.run([sys.executable, "-m", *step], cwd=ROOT, check=False).returncode
    ]
    raise SystemExit("Failed:\n" + "\n".join(failed) if failed else 0)


if __name__ == "__main__":
    main()

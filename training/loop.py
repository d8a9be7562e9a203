"""The one training loop."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from reid_sdk.errors import ReidError
from reid_sdk.manifest import Provenance
from reid_sdk.metrics import cosine
from training import validation
from training.checkpoint import Checkpoint
from training.data.pictures import Pictures
from training.data.sets import read_sets
from training.hardware import choose_device, choose_dtype
from training.methods.base import Context
from training.optimiser import Optimiser
from training.recipe import Recipe
from training.run_folder import RunFolder

log = logging.getLogger(__name__)

EMBED_BATCH = 64


def train(recipe: Recipe, data: Sequence[Path], out: Path, device: str = "auto") -> Path:
    """Train into `out`, or resume the run that is there. Return the path of the best checkpoint."""
    run = Run(recipe, data, RunFolder(out), choose_device(device))
    if not run.history:
        run.finish_epoch({})
    for epoch in range(len(run.history) - 1, recipe.epochs):
        run.finish_epoch(run.train_epoch(epoch))
    return run.folder.best


class Run:
    """Every draw is seeded by the epoch, so a resume needs no generator state."""

    def __init__(
        self, recipe: Recipe, data: Sequence[Path], folder: RunFolder, device: torch.device
    ) -> None:
        self.recipe, self.folder, self.device = recipe, folder, device
        self.dtype = choose_dtype(recipe.precision, device)
        self.people, self.held_out = read_sets(
            data, recipe.validation_share, recipe.validation_limit, recipe.seed
        )
        names = self.people.set_names
        if unknown := set(recipe.weights) - set(names):
            raise ReidError(f"weights.{min(unknown)} names no set; they are {', '.join(names)}")
        last = folder.open(recipe, self.people.fingerprint())
        warm = recipe.start not in ("imagenet", "random")
        start = last or (Checkpoint.load(recipe.start) if warm else None)

        torch.manual_seed(recipe.seed)
        self.network = recipe.network.build(pretrained=not start and recipe.start == "imagenet")
        if start:
            start.fill(self.network)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.provenance = _inherit(start.provenance if start else Provenance(), names, recipe.terms)

        self.pictures = Pictures(self.people.samples, recipe.network.size, folder.path)
        self.validation = Pictures(self.held_out.samples, recipe.network.size, folder.path)
        context = Context(
            people=self.people,
            set_weights=np.array([recipe.weights.get(name, 1.0) for name in names]),
            dimension=recipe.network.dimension,
            warm=warm,
            embed=lambda rows: self.embed(self.pictures, rows),
        )
        self.method = recipe.method.build(context).to(device)
        self.optimiser = Optimiser(
            recipe.optimiser, self.network, self.method, scaled=self.dtype == torch.float16
        )
        self.history: list[dict[str, float]] = []  # the start, and then one row an epoch
        if last and last.resume:
            self.method.load_state_dict(last.resume["method"])
            self.optimiser.load_state_dict(last.resume["optimiser"])
            self.history = last.resume["history"]
            log.info("Resuming after epoch %d.", last.epoch)
        log.info(
            "Training on %d pictures of %d people and validating on %d others, on %s in %s.",
            *(len(self.pictures), len(self.people), len(self.held_out), device, self.dtype),
        )

    def train_epoch(self, epoch: int) -> dict[str, float]:
        began = time.perf_counter()
        rng = np.random.default_rng([self.recipe.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        batches = self.method.batches(epoch, rng)
        self.network.train()
        totals: dict[str, Any] = defaultdict(float)
        bar = tqdm(batches, f"epoch {epoch + 1}/{self.recipe.epochs}", leave=False, disable=None)
        for step, rows in enumerate(bar):
            images = self.recipe.augmentation(self.pictures.tensor(rows, self.device))
            with self._autocast():
                embeddings = self.network(images)
            values = self.method(embeddings, rows)
            progress = (epoch + (step + 0.5) / len(batches)) / self.recipe.epochs
            self.optimiser.step(values["loss"], progress)
            for name, value in values.items():
                totals[name] += value.detach()  # kept on the device, so that no step waits for it
        means = {name: float(total) / len(batches) for name, total in totals.items()}
        if not math.isfinite(means["loss"]):
            raise ReidError(f"the loss diverged in epoch {epoch + 1}: lower optimiser.rate")
        speed = sum(map(len, batches)) / (time.perf_counter() - began)
        return {**means, "rate": self.optimiser.rate, "images_per_second": speed}

    def finish_epoch(self, values: dict[str, float]) -> None:
        """Validate, and save."""
        vectors = self.embed(self.validation, np.arange(len(self.validation))).cpu().numpy()
        similarity = cosine(vectors, vectors)
        score = validation.score(similarity, self.held_out)
        is_best = all(score.mean_ap >= row["mean_ap"] for row in self.history[1:])
        self.history.append({"epoch": len(self.history), **values, **score.model_dump()})
        log.info("  ".join(f"{name} {value:.4g}" for name, value in self.history[-1].items()))
        checkpoint = Checkpoint(
            recipe=self.recipe,
            provenance=self.provenance.model_copy(update={"scores": {"validation": score}}),
            calibration=validation.calibrate(similarity, self.held_out),
            epoch=len(self.history) - 1,
            weights=self.network.state_dict(),
            resume={
                "data": self.people.fingerprint(),
                "method": self.method.state_dict(),
                "optimiser": self.optimiser.state_dict(),
                "history": self.history,
            },
        )
        self.folder.save(checkpoint, self.history, is_best=is_best)

    @torch.no_grad()
    def embed(self, pictures: Pictures, rows: np.ndarray) -> Tensor:
        self.network.eval()
        batches = np.split(rows, range(EMBED_BATCH, len(rows), EMBED_BATCH))
        with self._autocast():
            return torch.cat([self.network(pictures.tensor(b, self.device)) for b in batches])

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)


def _inherit(earlier: Provenance, sets: list[str], terms: str) -> Provenance:
    """Weights stay under the terms of all the data that ever shaped them."""
    added = "" if terms in earlier.terms else terms
    data = tuple(dict.fromkeys([*earlier.data, *sets]))
    return Provenance(data=data, terms=f"{earlier.terms} {added}".strip())

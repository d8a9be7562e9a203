"""The one training loop."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from reid_sdk.errors import ReidError
from reid_sdk.model.manifest import Provenance
from training.compute.distributed import Distributed
from training.compute.encoder import BATCH, Encoder
from training.compute.hardware import choose_dtype, keep_freed_memory
from training.data.cache import ImageCache
from training.engine import validation
from training.engine.checkpoint import Checkpoint
from training.engine.optimiser import Optimiser
from training.engine.recipe import Recipe
from training.engine.run_data import RunData
from training.engine.run_folder import RunFolder
from training.methods.base import Method, RunContext
from training.networks.resnet import ResNetSettings

log = logging.getLogger(__name__)


class TrainingStep(nn.Module):
    """Everything that has a gradient, as one module for DDP to wrap."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.network, self.method = method.context.encoder.network, method

    def forward(self, shard: Tensor, rows: np.ndarray) -> dict[str, Tensor]:
        encoder = self.method.context.encoder
        with encoder.autocast():
            features = self.method.encode(shard, rows[encoder.dist.shard])
        whole = features.apply(lambda shard: encoder.dist.all_gather(shard, len(rows)))
        return self.method(whole, rows)


class Run:
    """Every draw is seeded by the epoch, so a resume needs no generator state."""

    def __init__(
        self,
        recipe: Recipe,
        data: RunData,
        folder: RunFolder,
        dist: Distributed,
        build_method: Callable[[RunContext], Method],
    ) -> None:
        self.data, self.folder, self.dist = data, folder, dist
        if dist.on_rank_zero(lambda: self.data.fingerprint) != self.data.fingerprint:
            raise ReidError(f"process {dist.rank} reads other pictures than the first one does")
        folder.path.mkdir(parents=True, exist_ok=True)
        last = dist.on_rank_zero(lambda: folder.open(recipe, self.data.fingerprint))
        warm_start = recipe.start not in ("imagenet", "random")
        start = last or (Checkpoint.load(recipe.start) if warm_start else None)
        self.recipe = recipe = recipe.following(start.recipe) if start else recipe

        if dist.device.type == "cpu":
            keep_freed_memory()
        torch.manual_seed(recipe.seed)
        pretrained = not start and recipe.start == "imagenet"
        self.network = recipe.network.build(pretrained=pretrained)
        if start:
            start.fill(self.network)
        self.network.to(dist.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        people, dtype = self.data.people, choose_dtype(recipe.precision, dist.device)
        images = ImageCache(
            self.data.samples, recipe.network.size, folder.path, dist.on_each_machine
        )
        self.encoder = Encoder(self.network, images, dtype, dist)
        if pretrained and isinstance(recipe.network, ResNetSettings):
            rows = np.linspace(0, len(people.samples) + len(data.target) - 1, BATCH).astype(int)
            sample = images.tensor(rows, torch.device("cpu"))
            recipe.network.start_instance_norms(self.network.get_submodule("backbone"), sample)
        context = RunContext(
            people=people,
            target=self.data.target,
            set_weights=np.array([recipe.weights.get(name, 1.0) for name in people.set_names]),
            dimension=recipe.network.dimension,
            warm_start=warm_start,
            keep_statistics=recipe.keep_statistics,
            encoder=self.encoder,
        )
        self.method = build_method(context).to(dist.device)
        own = Provenance(data=tuple(data.names), terms=recipe.terms)
        sources = [start.provenance] if start else []
        self.provenance = inherit([*sources, *self.method.sources, own])
        self.optimiser = Optimiser(
            recipe.optimiser, self.network, self.method, scaled=dtype == torch.float16
        )
        self.history: list[dict[str, float]] = []  # the start, and then one row an epoch
        if last and last.resume:
            self.method.load_state_dict(last.resume["method"])
            self.optimiser.load_state_dict(last.resume["optimiser"])
            self.history = last.resume["history"]
            self._say(f"Resuming after epoch {last.epoch}.")
        self._clock = time.monotonic(), math.inf
        self.step = dist.ddp(TrainingStep(self.method))
        where = dist.device.type + f" in {dist.world_size} processes" * (dist.world_size > 1)
        self._say(f"Training on {self.data}, on {where} in {dtype}.")

    @property
    def losses(self) -> list[float]:
        return [row["loss"] for row in self.history[1:]]

    @property
    def finished(self) -> bool:
        last = self.recipe.optimiser.last_epoch(self.recipe.epochs, self.losses)
        return len(self.losses) >= last or (bool(self.losses) and self._time_spent() >= 1)

    def fit(self, seconds: float = math.inf) -> None:
        """Train to the end. The schedule is squeezed into `seconds`, which needs one process."""
        self._clock = time.monotonic(), seconds
        if not self.history:
            self.finish_epoch({})
        while not self.finished:
            self.finish_epoch(self.train_epoch())

    def _time_spent(self) -> float:
        began, seconds = self._clock
        return min(1.0, (time.monotonic() - began) / seconds)

    def train_epoch(self) -> dict[str, float]:
        recipe, dist, losses, began = self.recipe, self.dist, self.losses, time.perf_counter()
        epoch = len(losses)
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)) + dist.rank)  # augmentation alone draws on it
        own = self.method.batches(epoch, rng)
        batches = dist.on_rank_zero(lambda: own)  # another machine may break a tie another way
        self._check_shards(batches[0])
        self.step.train()
        for module in self.network.modules() if recipe.keep_statistics else ():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        totals: dict[str, Any] = defaultdict(float)
        title, hidden = f"epoch {epoch + 1}/{recipe.epochs}", None if dist.is_main else True
        shards = self.encoder.images.tensors([rows[dist.shard] for rows in batches], dist.device)
        for at, shard in enumerate(tqdm(shards, title, len(batches), leave=False, disable=hidden)):
            values = self.step(recipe.augmentation(shard), batches[at])
            progress = (epoch + (at + 0.5) / len(batches)) / recipe.epochs
            rate = recipe.optimiser.rate_at(max(progress, self._time_spent()), losses)
            self.optimiser.step(values["loss"], rate)
            for name, value in values.items():
                totals[name] += value.detach()  # kept on the device, so that no step waits for it
            if self._time_spent() >= 1:
                batches = batches[: at + 1]
                break
        dist.broadcast_buffers(self.step)
        means = dist.on_rank_zero(lambda: {k: float(v) / len(batches) for k, v in totals.items()})
        if not math.isfinite(means["loss"]):
            raise ReidError(f"the loss diverged in epoch {epoch + 1}: lower optimiser.rate")
        speed = sum(map(len, batches)) / (time.perf_counter() - began)
        return {**means, **self.method.notes, "rate": rate, "images_per_second": speed}

    def finish_epoch(self, values: dict[str, float]) -> None:
        """Validate, and save. With no labels to validate on, the latest epoch counts as best."""
        earlier = self.history[0 if self.method.context.warm_start else 1 :]
        row = {"epoch": len(self.history), **values}
        self.history.append(row)
        due = self.finished or len(self.losses) % self.recipe.validate_every == 0
        checkpoint = self.checkpoint(validate=due)
        score = checkpoint.provenance.scores.get("validation")
        is_best = due and (not score or all(score.mean_ap >= r.get("mean_ap", 0) for r in earlier))
        row |= score.model_dump() if score else {}
        if values or score:
            self._say("  ".join(f"{name} {value:.4g}" for name, value in row.items()))
        resume = {
            "data": self.data.fingerprint,
            "method": self.method.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "history": self.history,
        }
        checkpoint = checkpoint.model_copy(update={"resume": resume})
        if self.dist.is_main:
            self.folder.save(checkpoint, is_best=is_best, is_last=self.finished)

    def checkpoint(self, *, validate: bool = True) -> Checkpoint:
        """The network as it is now, with its validation score and calibration."""
        held_out, scores, calibration = self.data.held_out, {}, None
        if validate and len(held_out):
            matrix = validation.compare(self.method, self.data.held_out_rows)
            scores["validation"] = validation.score(matrix.__getitem__, held_out)
            calibration = validation.calibrate(matrix, held_out)
        return Checkpoint(
            recipe=self.recipe,
            provenance=self.provenance.model_copy(update={"scores": scores}),
            calibration=calibration,
            epoch=len(self.losses),
            weights={key: value.cpu() for key, value in self.network.state_dict().items()},
        )

    def _check_shards(self, rows: np.ndarray) -> None:
        """BatchNorm needs two pictures of each domain in every process."""
        labelled = int((rows < len(self.data.people.samples)).sum())
        least = min(filter(None, (labelled, len(rows) - labelled)))
        if least < 2 * self.dist.world_size:
            raise ReidError(
                f"{least} pictures of a batch are too few for {self.dist.world_size} processes: "
                "use fewer processes, or raise method.people or method.pictures"
            )

    def _say(self, text: str) -> None:
        if self.dist.is_main:
            log.info("%s", text)


def inherit(sources: Sequence[Provenance]) -> Provenance:
    """Weights stay under the terms of all the data that ever shaped them."""
    terms = ""
    for source in sources:
        terms += "" if source.terms in terms else f" {source.terms}"
    data = dict.fromkeys(name for source in sources for name in source.data)
    return Provenance(data=tuple(data), terms=terms.strip())

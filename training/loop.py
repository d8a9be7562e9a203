"""The one training loop."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from reid_sdk.errors import DeviceError, ReidError
from reid_sdk.model.manifest import Provenance
from training import validation
from training.checkpoint import Checkpoint
from training.data.pictures import Pictures
from training.data.run_data import read_run_data
from training.discriminants import refit_projection
from training.encoder import Encoder
from training.hardware import choose_device, choose_dtype
from training.methods.base import Context, Method
from training.networks.base import Projecting
from training.optimiser import Optimiser
from training.projection import whiten_projection
from training.recipe import Recipe
from training.run_folder import RunFolder
from training.teacher import load_teacher, teach
from training.team import Team, joining

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    device: str = "auto",
    target: Sequence[Path] = (),
) -> Path:
    """Train into `out`, or resume the run that is there. Return the path of the best checkpoint.

    `data` is labelled. `target` is the unlabelled pictures that MCRN adapts to.
    """
    with working(device) as team:
        run = Run(recipe, data, target, RunFolder(out), team)
        run.complete()
    return run.folder.best


@contextmanager
def working(device: str) -> Iterator[Team]:
    with joining(choose_device(device)) as team:
        try:
            yield team
        except torch.OutOfMemoryError as error:
            raise DeviceError("the GPU ran out of memory: lower method.people") from error


class Step(nn.Module):
    """Everything that has a gradient, as one module for DDP to wrap."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.network, self.method = method.context.encoder.network, method

    def forward(self, share: Tensor, rows: np.ndarray) -> dict[str, Tensor]:
        encoder = self.method.context.encoder
        with encoder.autocast():
            features = self.method.encode(share, rows[encoder.team.mine])
        return self.method(features.apply(lambda part: encoder.team.gather(part, len(rows))), rows)


class Run:
    """Every draw is seeded by the epoch, so a resume needs no generator state."""

    def __init__(
        self,
        recipe: Recipe,
        data: Sequence[Path],
        target: Sequence[Path],
        folder: RunFolder,
        team: Team,
    ) -> None:
        self.folder, self.team = folder, team
        self.data = read_run_data(recipe, data, target)
        if team.lead(lambda: self.data.fingerprint) != self.data.fingerprint:
            raise ReidError(f"process {team.rank} reads other pictures than the first one does")
        folder.path.mkdir(parents=True, exist_ok=True)
        last = team.lead(lambda: folder.open(recipe, self.data.fingerprint))
        warm = recipe.start not in ("imagenet", "random")
        start = last or (Checkpoint.load(recipe.start) if warm else None)
        self.recipe = recipe = recipe.following(start.recipe) if start else recipe

        torch.manual_seed(recipe.seed)
        self.network = recipe.network.build(pretrained=not start and recipe.start == "imagenet")
        if start:
            start.fill(self.network)
        self.network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        teacher = load_teacher(recipe)
        earlier = [source.provenance for source in (start, teacher) if source]
        self.provenance = _inherit(
            [*earlier, Provenance(data=tuple(self.data.names), terms=recipe.terms)]
        )

        people, dtype = self.data.people, choose_dtype(recipe.precision, team.device)
        spare = recipe.copies * len(people.samples)
        pictures = Pictures(self.data.samples, recipe.network.size, folder.path, spare)
        self.encoder = Encoder(self.network, pictures, dtype, team)
        lessons = (
            teach(teacher, self.encoder, len(people.samples), recipe.seed) if teacher else None
        )
        context = Context(
            people=people,
            target=self.data.target,
            set_weights=np.array([recipe.weights.get(name, 1.0) for name in people.set_names]),
            dimension=recipe.network.dimension,
            warm=warm,
            keep_statistics=recipe.keep_statistics,
            encoder=self.encoder,
            lessons=lessons,
        )
        self.method = recipe.method.build(context).to(team.device)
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
        self.step = team.parallel(Step(self.method))
        where = f"{team.device.type} in {team.size} processes" if team.size > 1 else team.device
        self._say(f"Training on {self.data}, on {where} in {dtype}.")

    @property
    def losses(self) -> list[float]:
        return [row["loss"] for row in self.history[1:]]

    @property
    def finished(self) -> bool:
        last = self.recipe.optimiser.last_epoch(self.recipe.epochs, self.losses)
        return len(self.losses) >= last or (bool(self.losses) and self._time_spent() >= 1)

    def complete(self, seconds: float = math.inf) -> None:
        """Train to the end. The schedule is squeezed into `seconds`, which needs one process."""
        self._clock = time.monotonic(), seconds
        if not self.history:
            self.finish_epoch({})
        while not self.finished:
            self.finish_epoch(self.train_epoch())
        if self.recipe.epochs and self.recipe.whitening:
            self.whiten(self.recipe.whitening)
        elif self.recipe.epochs:
            self.conclude()

    def _time_spent(self) -> float:
        began, seconds = self._clock
        return min(1.0, (time.monotonic() - began) / seconds)

    def train_epoch(self) -> dict[str, float]:
        recipe, team, losses, began = self.recipe, self.team, self.losses, time.perf_counter()
        epoch = len(losses)
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)) + team.rank)  # augmentation alone draws on it
        own = self.method.batches(epoch, rng)
        batches = team.lead(lambda: own)  # another machine may break a tie another way
        self._check_shares(batches[0])
        self.step.train()
        for module in self.network.modules() if recipe.keep_statistics else ():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        totals: dict[str, Any] = defaultdict(float)
        title, hidden = f"epoch {epoch + 1}/{recipe.epochs}", None if team.leads else True
        for at, rows in enumerate(tqdm(batches, title, leave=False, disable=hidden)):
            values = self.step(recipe.augmentation(self.encoder.load(rows[team.mine])), rows)
            progress = (epoch + (at + 0.5) / len(batches)) / recipe.epochs
            rate = recipe.optimiser.rate_at(max(progress, self._time_spent()), losses)
            self.optimiser.step(values["loss"], rate)
            for name, value in values.items():
                totals[name] += value.detach()  # kept on the device, so that no step waits for it
            if self._time_spent() >= 1:
                batches = batches[: at + 1]
                break
        team.agree(self.step)
        means = team.lead(lambda: {k: float(total) / len(batches) for k, total in totals.items()})
        if not math.isfinite(means["loss"]):
            raise ReidError(f"the loss diverged in epoch {epoch + 1}: lower optimiser.rate")
        speed = sum(map(len, batches)) / (time.perf_counter() - began)
        return {**means, **self.method.notes, "rate": rate, "images_per_second": speed}

    def finish_epoch(self, values: dict[str, float]) -> None:
        """Validate, and save. No label speaks for a target, so its latest epoch counts as best."""
        rivals = self.history[0 if self.method.context.warm else 1 :]  # a trained start competes
        row = {"epoch": len(self.history), **values}
        self.history.append(row)
        due = self.finished or len(self.losses) % self.recipe.validate_every == 0
        checkpoint = self.validated(due)
        score = checkpoint.provenance.scores.get("validation")
        is_best = due and (not score or all(score.mean_ap >= r.get("mean_ap", 0) for r in rivals))
        row |= score.model_dump() if score else {}
        self._say("  ".join(f"{name} {value:.4g}" for name, value in row.items()))
        resume = {
            "data": self.data.fingerprint,
            "method": self.method.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "history": self.history,
        }
        checkpoint = checkpoint.model_copy(update={"epoch": len(self.losses), "resume": resume})
        if self.team.leads:
            self.folder.save(checkpoint, self.history, is_best=is_best, is_last=self.finished)

    def conclude(self) -> None:
        """Offer best.pt the last epoch with its projection refitted. last.pt stays as trained."""
        refitted = None
        if self.recipe.discriminants and isinstance(self.network, Projecting):
            refit_projection(self.network, self.encoder, self.data.people)
            self.team.agree(self.network)
            refitted = self.validated()
        if not self.team.leads:
            return
        best = Checkpoint.load(self.folder.best)
        if refitted:
            before, after = (c.provenance.scores["validation"].mean_ap for c in (best, refitted))
            log.info("With discriminants, mean_ap is %.4g against %.4g.", after, before)
            if after > before:
                (best := refitted).save(self.folder.best)
        if best.epoch == 0:
            log.warning("No epoch beat the start on validation, so best.pt is the start.")

    def whiten(self, ridge: float) -> None:
        """best.pt takes the result whatever its mAP, since the gain is in refusing strangers."""
        assert isinstance(self.network, Projecting)
        whiten_projection(self.network, self.encoder, len(self.data.people.samples), ridge)
        self.team.agree(self.network)
        whitened = self.validated()
        if self.team.leads:
            whitened.save(self.folder.best)

    def validated(self, due: bool = True) -> Checkpoint:
        """The network as it is now, with what the held-out people say of it."""
        held_out, scores, calibration = self.data.held_out, {}, None
        if due and len(held_out):
            similarity = validation.compare(self.method, self.data.held_out_rows)
            scores["validation"] = validation.score(similarity, held_out)
            calibration = validation.calibrate(similarity, held_out)
        return Checkpoint(
            recipe=self.recipe,
            provenance=self.provenance.model_copy(update={"scores": scores}),
            calibration=calibration,
            epoch=len(self.losses),
            weights=self.network.state_dict(),
        )

    def _check_shares(self, rows: np.ndarray) -> None:
        """BatchNorm needs two pictures of each domain in every process."""
        labelled = int((rows < len(self.data.people.samples)).sum())
        least = min(filter(None, (labelled, len(rows) - labelled)))
        if least < 2 * self.team.size:
            raise ReidError(
                f"{least} pictures of a batch are too few for {self.team.size} processes: "
                "use fewer processes, or raise method.people or method.pictures"
            )

    def _say(self, text: str) -> None:
        if self.team.leads:
            log.info("%s", text)


def _inherit(sources: Sequence[Provenance]) -> Provenance:
    """Weights stay under the terms of all the data that ever shaped them."""
    terms = ""
    for source in sources:
        terms += "" if source.terms in terms else f" {source.terms}"
    data = dict.fromkeys(name for source in sources for name in source.data)
    return Provenance(data=tuple(data), terms=terms.strip())

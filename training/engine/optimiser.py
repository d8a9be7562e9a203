"""The optimiser and its schedule."""

from __future__ import annotations

import fnmatch
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from reid_sdk.errors import ReidError
from training.compute.hardware import has_bf16
from training.settings import Settings

DROP = 0.1
MOMENTUM = 0.9


class OptimiserSettings(Settings):
    """A schedule depends on the place in the run and on `losses`: each finished epoch's mean."""

    kind: Literal["adamw", "muon", "adam", "sgd"] = "adamw"
    rate: PositiveFloat = 2e-3
    backbone_factor: PositiveFloat = 1.0  # of the rate, for the pretrained layers
    matcher_factor: PositiveFloat = 1.0
    frozen: tuple[str, ...] = ()  # patterns for the names of parameters that stay as they start
    weight_decay: NonNegativeFloat = 0.05
    clip: NonNegativeFloat = 0.0  # the gradient's largest norm; 0 is no limit
    warmup: float = Field(0.03, ge=0, lt=1)  # share of the run
    schedule: Literal["linear", "steps", "loss"] = "linear"
    step_epochs: PositiveInt = 20
    trigger: float = Field(0.7, gt=0, lt=1)

    def rate_at(self, progress: float, losses: Sequence[float]) -> float:
        """`progress` runs from 0 to 1."""
        if progress < self.warmup:
            return self.rate * progress / self.warmup
        if self.schedule == "steps":
            return self.rate * DROP ** (len(losses) // self.step_epochs)
        if self.schedule == "loss":
            late = progress > 2 / 3  # a run that never triggers still ends at the lower rate
            return self.rate * (DROP if late or self._triggered(losses) else 1)
        return self.rate * (1 - progress) / (1 - self.warmup)

    def last_epoch(self, epochs: int, losses: Sequence[float]) -> int:
        e = self._triggered(losses) if self.schedule == "loss" else None
        return min(epochs, e + e // 2) if e else epochs

    def _triggered(self, losses: Sequence[float]) -> int | None:
        """The first epoch, counting from 1, whose loss is under `trigger` of the second's."""
        under = (e for e, loss in enumerate(losses[2:], 3) if loss < self.trigger * losses[1])
        return next(under, None)


class Optimiser:
    """Muon takes the network's inner weights, and leaves the rest to AdamW."""

    def __init__(
        self, settings: OptimiserSettings, network: nn.Module, method: nn.Module, *, scaled: bool
    ) -> None:
        self.settings = settings
        everything = dict(network.named_parameters())
        for pattern in settings.frozen:
            if not (names := fnmatch.filter(everything, pattern)):
                raise ReidError(f"optimiser.frozen: the network has no parameter {pattern}")
            for name in names:
                everything[name].requires_grad_(False)
        named = {name: p for name, p in everything.items() if p.requires_grad}
        weights = [name for name, p in everything.items() if p.ndim > 1]
        inner = [name for name in weights[1:] if name in named] if settings.kind == "muon" else []
        named |= {k: p for k, p in method.named_parameters("method") if p.requires_grad}
        matcher = [p for name, p in named.items() if name.startswith("matcher.")]
        self._clipped = [matcher, [p for k, p in named.items() if not k.startswith("matcher.")]]

        # Muon takes matrices alone, so it updates each kernel through a view.
        self._inner = [named.pop(name) for name in inner]
        self._matrices = [_as_matrix(weight.detach()) for weight in self._inner]
        self._factors: list[float] = []  # of each group's rate, in order
        groups = self._groups(named)
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.SGD(groups, momentum=MOMENTUM, nesterov=True)
            if settings.kind == "sgd"
            else torch.optim.Adam(groups, fused=True)
            if settings.kind == "adam"
            else torch.optim.AdamW(groups, fused=True)
        ]
        if inner:
            groups = self._groups(dict(zip(inner, self._matrices, strict=True)))
            muon = torch.optim.Muon if has_bf16(self._inner[0].device) else Float32Muon
            self._parts.append(muon(groups, adjust_lr_fn="match_rms_adamw"))
        self._scaler = torch.amp.GradScaler(next(network.parameters()).device.type, enabled=scaled)

    def step(self, loss: Tensor, rate: float) -> None:
        self._scaler.scale(loss).backward()
        for weight, matrix in zip(self._inner, self._matrices, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        groups = (group for part in self._parts for group in part.param_groups)
        for group, factor in zip(groups, self._factors, strict=True):
            group["lr"] = rate * factor
        if self.settings.clip:
            for part in self._parts:
                self._scaler.unscale_(part)
            for parameters in filter(None, self._clipped):
                norm = nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
                # A NaN would spread to a part that the scaler has already judged finite.
                norm = norm.nan_to_num(torch.inf)
                nn.utils.clip_grads_with_norm_(parameters, self.settings.clip, norm)
        for part in self._parts:
            self._scaler.step(part)
            part.zero_grad()
        for weight in self._inner:
            weight.grad = None
        self._scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [p.state_dict() for p in self._parts], "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    def _groups(self, named: dict[str, Any]) -> list[dict[str, Any]]:
        """The papers' optimisers decay every parameter. AdamW spares scales and shifts."""
        settings, groups = self.settings, defaultdict(list)
        factors = {"backbone": settings.backbone_factor, "matcher": settings.matcher_factor}
        for name, parameter in named.items():
            factor = factors.get(name.partition(".")[0], 1.0)
            decayed = parameter.ndim > 1 or settings.kind in ("sgd", "adam")
            groups[factor, settings.weight_decay * decayed].append(parameter)
        self._factors += [factor for factor, _ in groups]
        return [{"params": group, "weight_decay": decay} for (_, decay), group in groups.items()]


class Float32Muon(torch.optim.Muon):
    """torch's Muon orthogonalises in BF16, which an AVX2 processor emulates 28 times slower."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (p for p in group["params"] if p.grad is not None):
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                sizes = mean.lerp_(weight.grad, 1 - group["momentum"]).abs()
                # A dead unit's momentum would decay to subnormals, which multiply ten times slower.
                mean.masked_fill_(sizes < torch.finfo(mean.dtype).eps * sizes.max(), 0)
                update = orthogonalise(weight.grad.lerp(mean, group["momentum"]), group)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def orthogonalise(x: Tensor, group: dict[str, Any]) -> Tensor:
    """Newton-Schulz, x <- (a + b g + c g g) x with g = x x^T, iterated on the smaller g alone."""
    if len(x) > x.shape[1]:
        return orthogonalise(x.T, group).T
    (a, b, c), x = group["ns_coefficients"], x / x.norm().clamp(min=group["eps"])
    gram, product = x @ x.T, None
    for left in reversed(range(group["ns_steps"])):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        gram = factor @ gram @ factor if left else gram
    assert product is not None
    return product @ x


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a linear layer's weight, or of a channels-last kernel, with one row an output."""
    return weight.movedim(1, -1).view(len(weight), -1)

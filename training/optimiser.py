"""The optimiser and its schedule."""

from __future__ import annotations

from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from training.settings import Settings


class OptimiserSettings(Settings):
    kind: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05
    warmup: float = Field(0.03, ge=0, lt=1)  # share of the run

    def rate_at(self, progress: float) -> float:
        """A linear rise, then a linear fall to nothing. `progress` runs from 0 to 1."""
        if progress < self.warmup:
            return self.rate * progress / self.warmup
        return self.rate * (1 - progress) / (1 - self.warmup)


class Optimiser:
    """AdamW, or Muon for the network's inner weights and AdamW for the rest."""

    def __init__(
        self, settings: OptimiserSettings, network: nn.Module, method: nn.Module, *, scaled: bool
    ) -> None:
        self.settings = settings
        own = [p for p in network.parameters() if p.requires_grad]
        weights = [p for p in own if p.ndim > 1]
        self._inner = weights[1:] if settings.kind == "muon" else []
        decayed = [*weights[: len(weights) - len(self._inner)], *method.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": decayed, "weight_decay": settings.weight_decay},
            {"params": [p for p in own if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, fused=True)]
        # Muon takes matrices alone, so it updates each kernel through a view.
        self._matrices = [_as_matrix(weight.detach()) for weight in self._inner]
        if self._matrices:
            self._parts.append(
                torch.optim.Muon(
                    self._matrices,
                    weight_decay=settings.weight_decay,
                    adjust_lr_fn="match_rms_adamw",
                )
            )
        self._scaler = torch.amp.GradScaler(own[0].device.type, enabled=scaled)

    def step(self, loss: Tensor, progress: float) -> None:
        self._scaler.scale(loss).backward()
        for weight, matrix in zip(self._inner, self._matrices, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
            weight.grad = None
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = self.settings.rate_at(progress)
            self._scaler.step(part)
            part.zero_grad()
        self._scaler.update()

    @property
    def rate(self) -> float:
        return self._parts[0].param_groups[0]["lr"]

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [p.state_dict() for p in self._parts], "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a linear layer's weight, or of a channels-last kernel, with one row an output."""
    return weight.movedim(1, -1).view(len(weight), -1)

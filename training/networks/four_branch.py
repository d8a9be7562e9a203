"""The adaptive-margin paper's network: one shared convolution, and a branch for each body part."""

from __future__ import annotations

from typing import Literal

import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn import functional

from training.networks.base import EmbeddingNet, Side, Sized

PARTS, PART_UNITS, FUSED_UNITS = 4, 100, 400


class FourBranchSettings(Sized):
    kind: Literal["four-branch"] = "four-branch"
    height: Side = 230
    width: Side = 80

    @model_validator(mode="after")
    def _check_stripes(self) -> FourBranchSettings:
        if self.height < 9 * PARTS:
            raise ValueError(f"height must be at least {9 * PARTS}, for {PARTS} stripes")
        return self

    @property
    def dimension(self) -> int:
        return FUSED_UNITS + PARTS * PART_UNITS

    def build(self, *, pretrained: bool) -> nn.Module:
        """There are no pretrained weights, and a recipe that asks for them is refused."""
        return FourBranchNet(self.height // 3 // PARTS, self.width // 3)


class Branch(nn.Module):
    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(64, 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 32, 3, padding=1)
        self.linear = nn.Linear(32 * (rows - 2) * (columns - 2), PART_UNITS)

    def forward(self, stripe: Tensor) -> Tensor:
        x = self.conv1(stripe)
        x = functional.max_pool2d(x + self.conv2(x), 3, stride=1).relu()
        return self.linear(x.flatten(1))


class FourBranchNet(EmbeddingNet):
    """`rows` and `columns` are a stripe's, after the first pooling."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.rows = rows
        self.stem = nn.Sequential(nn.Conv2d(3, 64, 7, padding=3), nn.MaxPool2d(3), nn.ReLU())
        self.branches = nn.ModuleList(Branch(rows, columns) for _ in range(PARTS))
        self.fusion = nn.Linear(PARTS * PART_UNITS, FUSED_UNITS)

    def features(self, images: Tensor) -> Tensor:
        stripes = self.stem(self.normalise_input(images)).split(self.rows, dim=2)
        parts = torch.cat([b(stripe) for b, stripe in zip(self.branches, stripes, strict=False)], 1)
        return torch.cat([self.fusion(parts.relu()), parts], dim=1)

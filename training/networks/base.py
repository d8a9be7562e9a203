"""What the networks share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Annotated, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn

from reid_sdk.images import Size
from training.settings import Settings

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Side: TypeAlias = Annotated[int, Field(ge=16, le=2048)]


class Sized(Settings):
    height: Side
    width: Side

    @property
    def size(self) -> Size:
        return Size(self.height, self.width)


class Standardising(nn.Module):
    """A network that first takes out ImageNet's mean and spread."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(1, 3, 1, 1), persistent=False)

    def standardise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class Projecting(Standardising, ABC):
    """A network whose `head` ends in a linear layer and a BatchNorm, which can be refitted."""

    head: nn.Sequential

    @abstractmethod
    def pooled(self, images: Tensor) -> Tensor:
        """What `projection` takes."""

    @property
    def projection(self) -> tuple[nn.Linear, nn.BatchNorm1d]:
        *_, linear, norm = self.head
        assert isinstance(linear, nn.Linear)
        assert isinstance(norm, nn.BatchNorm1d)
        return linear, norm

    def forward(self, images: Tensor) -> Tensor:
        linear, norm = self.projection
        return nn.functional.normalize(norm(linear(self.pooled(images))).float())

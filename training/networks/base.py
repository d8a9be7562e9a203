"""What the networks share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from reid_sdk.images import Size
from reid_sdk.images.resize import IMAGENET_MEAN, IMAGENET_STD
from training.settings import Settings

Side = Annotated[int, Field(ge=16, le=2048)]


class Sized(Settings):
    height: Side
    width: Side

    @property
    def size(self) -> Size:
        return Size(self.height, self.width)


class NormalisingNet(nn.Module):
    """A network that first normalises by ImageNet's mean and standard deviation."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(1, 3, 1, 1), persistent=False)

    def normalise_input(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class Neck(nn.BatchNorm1d):
    """BNNeck (Luo et al., 2019), with no scale or shift."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, dimension: int) -> None:
        super().__init__(dimension, affine=False)


class EmbeddingNet(NormalisingNet, ABC):
    """A network whose one output is an embedding, scaled to unit length at the very end."""

    @abstractmethod
    def features(self, images: Tensor) -> Tensor:
        """The embedding at its own length."""

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.normalize(self.features(images).float())


class ProjectionNet(EmbeddingNet):
    """A network whose `head` ends in a linear layer and a `Neck`, which can be refitted."""

    head: nn.Sequential

    @abstractmethod
    def pooled(self, images: Tensor) -> Tensor:
        """What `projection` takes."""

    @property
    def projection(self) -> tuple[nn.Linear, Neck]:
        return self.head[-2], self.head[-1]  # type: ignore[return-value]

    def features(self, images: Tensor) -> Tensor:
        linear, norm = self.projection
        return norm(linear(self.pooled(images)))

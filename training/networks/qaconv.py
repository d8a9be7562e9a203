"""QAConv (Liao and Shao, CVPR 2022): a feature map, and a matcher that compares two of them."""

from __future__ import annotations

import math
from typing import Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from reid_sdk.model.manifest import Matcher
from training.networks.base import Side
from training.networks.resnet import ResNetSettings


class QAConvNetSettings(ResNetSettings):
    kind: Literal["qaconv"] = "qaconv"
    height: Side = 384
    width: Side = 128
    blocks: tuple[PositiveInt, ...] = Field((3, 4, 6), min_length=1, max_length=4)
    instance_norms: int = Field(3, ge=0, le=3)
    frozen_statistics: bool = True  # of the backbone's BatchNorms
    filter_norm: PositiveFloat | None = None  # the longest that an ImageNet filter starts
    channels: PositiveInt = 128
    stripes: PositiveInt = 4  # of the pooled embedding, which draws up the shortlist
    matcher: bool = True  # without it, the pooled embedding is trained and ranks by cosine

    @model_validator(mode="after")
    def _check_stripes(self) -> QAConvNetSettings:
        if self.grid[0] % self.stripes:
            raise ValueError(f"stripes must divide the feature map's {self.grid[0]} rows")
        return self

    @property
    def dimension(self) -> int:
        return self.channels * self.stripes

    def build(self, *, pretrained: bool) -> nn.Module:
        return QAConvNet(self, pretrained=pretrained)


class QAConvNet(nn.Module):
    def __init__(self, settings: QAConvNetSettings, *, pretrained: bool) -> None:
        super().__init__()
        self.settings = settings
        rows, columns = settings.grid
        self.backbone = settings.backbone(pretrained=pretrained)
        if pretrained and settings.filter_norm:
            shorten_filters(self.backbone, settings.filter_norm)
        self.neck = nn.Conv2d(self.backbone.channels, settings.channels, 3, padding=1)
        self.pool = nn.Sequential(
            nn.AvgPool2d((rows // settings.stripes, columns)),
            nn.Flatten(),
            nn.BatchNorm1d(settings.dimension, affine=False),
        )
        shape = (settings.channels, rows, columns)
        self.matcher = QAConvMatcher(shape) if settings.matcher else None

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        maps = functional.normalize(self.neck(self.backbone(images)).float())
        vectors = functional.normalize(self.pool(maps).float())
        return vectors if self.matcher is None else (vectors, maps)

    def train(self, mode: bool = True) -> QAConvNet:
        super().train(mode)
        self.backbone.train(mode and not self.settings.frozen_statistics)
        return self


class QAConvMatcher(nn.Module):
    """S(q, g) = BN2(h(u) + h(v)), where h(x) = w · BN1(x) + b."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.shape, locations = shape, math.prod(shape[1:])
        self.bn1, self.bn2 = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
        self.weight = nn.Parameter(torch.full((locations,), 1 / locations))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        """(Q, G) scores, from the maxima of each direction: both (Q, G, L)."""
        both = torch.stack([u, v]).float()
        # Each is the layout whose one channel the device spreads over all its cores or lanes.
        layout = (-1, 1) if both.is_cuda else (1, 1, -1)
        h = self.bn1(both.view(layout)).view_as(both) @ self.weight + self.bias
        return self.bn2((h[0] + h[1]).view(1, 1, -1)).view(u.shape[:2])

    @torch.no_grad()
    def fold(self) -> Matcher:
        """At inference a BatchNorm is a x + c, so S is affine in u + v."""
        (a1, c1), (a2, c2) = _affine(self.bn1), _affine(self.bn2)
        bias = a2 * 2 * (c1 * self.weight.sum() + self.bias) + c2
        weights = a2 * a1 * self.weight
        return Matcher(shape=self.shape, weights=tuple(weights.tolist()), bias=bias.item())


@torch.no_grad()
def shorten_filters(backbone: nn.Module, longest: float) -> None:
    """Scale filters down, and the statistics of the norms after them, so no output changes.

    SGD turns a filter at a speed of rate / length², so a rate suits only one length.
    """
    for name, convolution in backbone.named_modules():
        if isinstance(convolution, nn.Conv2d):
            scales = (longest / convolution.weight.flatten(1).norm(dim=1)).clamp(max=1)
            convolution.weight.mul_(scales.view(-1, 1, 1, 1))
            after = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            if isinstance(norm := backbone.get_submodule(after), nn.BatchNorm2d):
                norm.get_buffer("running_mean").mul_(scales)
                variance = norm.get_buffer("running_var")
                variance.copy_(((variance + norm.eps) * scales**2 - norm.eps).clamp(min=0))


def _affine(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - scale * norm.running_mean

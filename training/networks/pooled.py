"""MCRN's encoder: a ResNet, average pooling and a BatchNorm."""

from __future__ import annotations

from typing import Literal

from torch import Tensor, nn

from training.networks.base import EmbeddingNet, Side
from training.networks.resnet import ResNet, ResNetSettings


class PooledNetSettings(ResNetSettings):
    kind: Literal["pooled"] = "pooled"
    height: Side = 256
    width: Side = 128
    last_stride: Literal[1, 2] = 1

    @property
    def dimension(self) -> int:
        return (256 if self.bottleneck else 64) << (len(self.blocks) - 1)

    def build(self, *, pretrained: bool) -> nn.Module:
        return PooledNet(self.backbone(pretrained=pretrained))


class PooledNet(EmbeddingNet):
    def __init__(self, backbone: ResNet) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = nn.BatchNorm1d(backbone.channels)
        self.neck.bias.requires_grad_(False)  # a shift would only move everyone the same way

    def features(self, images: Tensor) -> Tensor:
        return self.neck(self.backbone(self.normalise_input(images)).mean(dim=(2, 3)))

"""The default network: a shallow ResNet, pooled in horizontal stripes."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from training.networks.base import Neck, ProjectionNet, Side, Sized
from training.networks.resnet import STEM, ResNet, load_pretrained


class StripeNetSettings(Sized):
    kind: Literal["stripes"] = "stripes"
    height: Side = 128
    width: Side = 64
    blocks: tuple[NonNegativeInt, ...] = Field((1, 1, 1), min_length=1, max_length=4)
    deep: bool = False
    stem: int = Field(STEM, ge=8, le=STEM)  # channels
    instance_norm: bool = True
    expansion: PositiveInt = 512
    stripes: PositiveInt = 4
    dimension: PositiveInt = 256
    imagenet: str = "timm/resnet18.a1_in1k"

    @model_validator(mode="after")
    def _check_geometry(self) -> StripeNetSettings:
        stride = 2 << len(self.blocks)
        if 0 in self.blocks[1:]:
            raise ValueError("only the first stage can have no blocks")
        if self.height % (stride * self.stripes) or self.width % stride:
            raise ValueError(f"height must divide by {stride * self.stripes} and width by {stride}")
        return self

    def build(self, *, pretrained: bool) -> nn.Module:
        network = StripeNet(self)
        if pretrained:
            load_pretrained(network.backbone, self.imagenet)
        return network


class StripeNet(ProjectionNet):
    def __init__(self, settings: StripeNetSettings) -> None:
        super().__init__()
        self.backbone = ResNet(
            settings.blocks,
            instance_norms=int(settings.instance_norm),
            deep=settings.deep,
            stem=settings.stem,
        )
        rows, columns = (side // self.backbone.stride for side in settings.size)
        self.head = nn.Sequential(
            nn.Conv2d(self.backbone.channels, settings.expansion, 1, bias=False),
            nn.BatchNorm2d(settings.expansion),
            nn.ReLU(inplace=True),
            nn.AvgPool2d((rows // settings.stripes, columns)),
            nn.Flatten(),
            nn.Linear(settings.expansion * settings.stripes, settings.dimension, bias=False),
            Neck(settings.dimension),
        )

    def pooled(self, images: Tensor) -> Tensor:
        return self.head[:-2](self.backbone(self.normalise_input(images)))

"""OSNet (Zhou et al., ICCV 2019), and its IBN and AIN variants (TPAMI 2021), at any width."""

from __future__ import annotations

from collections import OrderedDict
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor, nn

from training.networks.base import Neck, ProjectionNet, Side, Sized

Width = Annotated[int, Field(ge=1, le=4096)]
Variant = Literal["plain", "ibn", "ain"]

STREAMS, BOTTLENECK, GATE_REDUCTION = 4, 4, 16
INSTANCE_NORMS = {"plain": (), "ibn": (0, 1), "ain": (0, 1, 3, 4)}  # which of the six blocks


class OSNetSettings(Sized):
    """The defaults are those of osnet_x1_0."""

    kind: Literal["osnet"] = "osnet"
    height: Side = 256
    width: Side = 128
    channels: tuple[Width, Width, Width, Width] = (64, 256, 384, 512)  # the stem's, then stages'
    variant: Variant = "plain"
    dimension: Width = 512

    def build(self, *, pretrained: bool) -> nn.Module:
        return OSNet(self)


class OmniScaleBlock(nn.Module):
    """Streams of one to four separable convolutions, summed through one shared channel gate."""

    def __init__(self, inputs: int, outputs: int, variant: Variant) -> None:
        super().__init__()
        self.variant, width = variant, outputs // BOTTLENECK
        self.conv1 = _unit(inputs, width)
        self.streams = nn.ModuleList(
            nn.Sequential(*(_separable(width) for _ in range(depth + 1)))
            for depth in range(STREAMS)
        )
        self.gate = _named(
            pool=nn.AdaptiveAvgPool2d(1),
            fc1=nn.Conv2d(width, max(1, width // GATE_REDUCTION), 1),
            relu=nn.ReLU(),
            fc2=nn.Conv2d(max(1, width // GATE_REDUCTION), width, 1),
            sigmoid=nn.Sigmoid(),
        )
        self.conv3 = _unit(width, outputs)[: 1 if variant == "ain" else 2]
        self.downsample = _unit(inputs, outputs)[:2] if inputs != outputs else nn.Identity()
        self.norm = nn.Identity() if variant == "plain" else nn.InstanceNorm2d(outputs, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.conv1(x)
        first, *others = (y * self.gate(y) for y in (stream(narrow) for stream in self.streams))
        residual = self.conv3(sum(others, first))
        if self.variant == "ain":
            return (self.norm(residual) + self.downsample(x)).relu()
        return self.norm(residual + self.downsample(x)).relu()


class OSNet(ProjectionNet):
    """Its head is ours. It starts as the identity, and gives adaptation a last layer to refit."""

    def __init__(self, settings: OSNetSettings) -> None:
        super().__init__()
        channels, variant, dimension = settings.channels, settings.variant, settings.dimension
        stem = _unit(3, channels[0], kernel=7, stride=2)
        if variant != "plain":
            stem.bn = nn.InstanceNorm2d(channels[0], affine=True)
        layers: dict[str, nn.Module] = {"conv1": stem, "maxpool": nn.MaxPool2d(3, 2, 1)}
        for stage, width in enumerate(channels[1:]):
            blocks = nn.Sequential()
            for at, inputs in enumerate((channels[stage], width), 2 * stage):
                own = variant if at in INSTANCE_NORMS[variant] else "plain"
                blocks.append(OmniScaleBlock(inputs, width, own))
            if stage < 2:
                blocks.append(nn.Sequential(_unit(width, width), nn.AvgPool2d(2)))
            layers[f"conv{stage + 2}"] = blocks
        self.backbone = _named(
            **layers,
            conv5=_unit(channels[3], channels[3]),
            pool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
            fc=nn.Sequential(
                nn.Linear(channels[3], dimension), nn.BatchNorm1d(dimension), nn.ReLU()
            ),
        )
        self.head = nn.Sequential(nn.Linear(dimension, dimension, bias=False), Neck(dimension))
        nn.init.eye_(self.projection[0].weight)

    def pooled(self, images: Tensor) -> Tensor:
        return self.backbone(self.normalise_input(images))


def _unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return _named(conv=conv, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU(inplace=True))


def _separable(width: int) -> nn.Sequential:
    return _named(
        conv1=nn.Conv2d(width, width, 1, bias=False),
        conv2=nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
        bn=nn.BatchNorm2d(width),
        relu=nn.ReLU(inplace=True),
    )


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))

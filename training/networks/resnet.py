"""A ResNet cut to any depth, whose parameters keep the names of timm's ImageNet weights."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from training.networks.base import NormalisingNet, Sized
from training.networks.pretrained import fetch_weights, fill
from training.networks.remapping import narrow_stem, remap_weights

STEM, STEM_STRIDE = 64, 4
DEEPER = {1: 1, 2: 4}  # the bottlenecks that a deep network adds, by stage


class Block(nn.Module):
    """Two 3x3 convolutions, or a bottleneck: one 3x3 between two 1x1."""

    def __init__(
        self, inputs: int, width: int, outputs: int, stride: int, *, bottleneck: bool
    ) -> None:
        super().__init__()
        self.bottleneck, inner = bottleneck, width if bottleneck else outputs
        self.conv1 = _convolution(inputs, width, *((1, 1) if bottleneck else (3, stride)))
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = _convolution(width, inner, 3, stride if bottleneck else 1)
        self.bn2 = nn.BatchNorm2d(inner)
        if bottleneck:
            self.conv3 = _convolution(width, outputs, 1, 1)
            self.bn3 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if inputs != outputs:
            shortcut = _convolution(inputs, outputs, 1, stride)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))
        self.ibn: nn.Module = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        if self.bottleneck:
            y = self.bn3(self.conv3(y.relu_()))
        return self.ibn(y.add_(self.downsample(x))).relu_()


class InstanceNorm(nn.InstanceNorm2d):
    """Returns to channels-last, which torch's own leaves and the convolutions after it want."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).contiguous(memory_format=torch.channels_last)

    def match(self, activations: Tensor) -> None:
        """Take the shift and scale that change these (N, C, H, W) least, in squared error."""
        spread, mean = torch.std_mean(activations, dim=(2, 3), correction=0)
        self.weight.copy_(spread.mean(dim=0))
        self.bias.copy_(mean.mean(dim=0))


class ResNet(nn.Sequential):
    """`blocks` gives the depth of each stage.

    There can be `instance_norms` in up to three places: the stem, and the ends of the first two
    stages. All three make IBN-b. A stem that pools first has 4x less to normalise.

    `deep` moves work from the large maps to the small ones, where it buys more: the stem's kernel
    is 5x5, the first stage is half as wide inside, and bottlenecks follow the next two stages.
    `stem` is the number of channels in the stem, and between the first stage's blocks.
    """

    def __init__(
        self,
        blocks: Sequence[int],
        *,
        instance_norms: int,
        bottleneck: bool = False,
        last_stride: int = 2,
        pool_first: bool = True,
        deep: bool = False,
        stem: int = STEM,
    ) -> None:
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=_convolution(3, stem, 5 if deep else 7, 2),
            maxpool=nn.MaxPool2d(3, 2, 1),
            bn1=InstanceNorm(stem) if instance_norms else nn.BatchNorm2d(stem),
            relu=nn.ReLU(inplace=True),
        )
        if not pool_first:
            layers.move_to_end("maxpool")
        channels, strides = stem, stage_strides(len(blocks), last_stride)
        for stage, depth in enumerate(blocks):
            stack: list[Block] = []
            width = 32 if deep and not stage else 64 << stage
            outputs = 256 << stage if bottleneck else 64 << stage if stage else stem
            for at in range(depth):
                stride = 1 if at else strides[stage]
                stack.append(Block(channels, width, outputs, stride, bottleneck=bottleneck))
                channels = outputs
            if stage + 1 < instance_norms:
                stack[-1].ibn = InstanceNorm(channels)
            layers[f"layer{stage + 1}"] = nn.Sequential(*stack)
            if deep and stage in DEEPER:
                layers[f"deep{stage + 1}"] = _bottlenecks(channels, DEEPER[stage])
        super().__init__(layers)
        self.channels, self.deep = channels, deep
        self.stride = STEM_STRIDE * math.prod(strides)


class ResNetSettings(Sized):
    """For networks on a full ResNet. The defaults are ResNet-50's."""

    blocks: tuple[PositiveInt, ...] = Field((3, 4, 6, 3), min_length=1, max_length=4)
    bottleneck: bool = True
    last_stride: Literal[1, 2] = 2
    instance_norms: int = Field(0, ge=0, le=3)
    pool_first: bool = False
    imagenet: str = "timm/resnet50.a1_in1k"

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of the last feature map."""
        stride = STEM_STRIDE * math.prod(stage_strides(len(self.blocks), self.last_stride))
        return -(-self.height // stride), -(-self.width // stride)

    def backbone(self, *, pretrained: bool) -> ResNet:
        backbone = ResNet(
            self.blocks,
            instance_norms=self.instance_norms,
            bottleneck=self.bottleneck,
            last_stride=self.last_stride,
            pool_first=self.pool_first,
        )
        if pretrained:
            load_pretrained(backbone, self.imagenet)
        return backbone

    @torch.no_grad()
    def start_instance_norms(self, backbone: nn.Module, images: Tensor) -> None:
        """Give each the mean and spread that the ImageNet network has in its place, on `images`.

        The layers after a norm then get what they were trained on. Frozen BatchNorms need that.
        """
        norms = {name: m for name, m in backbone.named_modules() if isinstance(m, InstanceNorm)}
        if not norms:
            return
        plain = self.model_copy(update={"instance_norms": 0}).backbone(pretrained=True)
        for name, norm in norms.items():
            plain.get_submodule(name).register_forward_hook(lambda _, __, y, to=norm: to.match(y))
        plain.eval()(NormalisingNet().normalise_input(images))


def stage_strides(stages: int, last_stride: int) -> list[int]:
    return [1, *[2] * (stages - 2), last_stride][:stages]


def load_pretrained(backbone: ResNet, repository: str) -> None:
    """Fill `backbone` from the weights of that name on the Hugging Face hub.

    The InstanceNorms at the ends of stages are new. The stem's takes its BatchNorm's place.
    """
    own, weights = backbone.state_dict(), fetch_weights(repository)
    weights |= {key: value for key, value in own.items() if ".ibn." in key}
    weights = remap_weights(weights, own, "") if backbone.deep else weights
    fill(backbone, narrow_stem(weights, own, ""), repository)


def _bottlenecks(channels: int, count: int) -> nn.Sequential:
    """Each starts as the identity, so that trained layers round it keep working."""
    blocks = [Block(channels, channels // 2, channels, 1, bottleneck=True) for _ in range(count)]
    for block in blocks:
        nn.init.zeros_(block.bn3.weight)
    return nn.Sequential(*blocks)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)

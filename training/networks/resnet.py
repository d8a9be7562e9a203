"""A ResNet cut to any depth, whose parameters keep the names of timm's ImageNet weights."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reid_sdk.errors import ModelError


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if inputs != outputs:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class InstanceNorm(nn.InstanceNorm2d):
    """Returns to channels-last, which torch's own leaves and the convolutions after it want."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).contiguous(memory_format=torch.channels_last)


class ResNet(nn.Sequential):
    """`blocks` gives the depth of each stage. The stem pools first, and so normalises 4x less."""

    def __init__(self, blocks: Sequence[int], *, instance_norm: bool) -> None:
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
            maxpool=nn.MaxPool2d(3, 2, 1),
            bn1=InstanceNorm(64) if instance_norm else nn.BatchNorm2d(64),
            relu=nn.ReLU(inplace=True),
        )
        channels = 64
        for stage, depth in enumerate(blocks):
            stack, width = nn.Sequential(), 64 << stage
            for _ in range(depth):
                stack.append(BasicBlock(channels, width, 1 if channels == width else 2))
                channels = width
            layers[f"layer{stage + 1}"] = stack
        super().__init__(layers)
        self.channels = channels
        self.stride = channels // 16


def load_pretrained(backbone: nn.Module, repository: str) -> None:
    """Fill every parameter of `backbone` from the weights of that name on the Hugging Face hub."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        weights = load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client passes on its HTTP library's errors too
        raise ModelError(f"cannot fetch the ImageNet weights {repository}: {error}") from error
    own = backbone.state_dict()
    if wrong := [k for k in own if k not in weights or weights[k].shape != own[k].shape]:
        raise ModelError(f"{repository} does not fit this network: it has no matching {wrong[0]}")
    backbone.load_state_dict({key: weights[key] for key in own})

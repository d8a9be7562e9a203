"""A vision transformer that starts from DINOv2 (Oquab et al., 2023): the default's teacher."""

from __future__ import annotations

import math
from typing import Literal

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from training.networks.base import Neck, ProjectionNet, Side, Sized
from training.networks.pretrained import fetch_weights, fill, renamed

PATCH, HEAD = 14, 64
NAMES = {  # the hub's, as patterns, and ours
    r"embeddings\.patch_embeddings\.projection": "patches",
    r"encoder\.|attention\.(attention|output)\.|mlp\.|\.lambda1": "",
    r"layer_scale": "scale",
}


class TransformerSettings(Sized):
    """The defaults are DINOv2-small's."""

    kind: Literal["transformer"] = "transformer"
    height: Side = 196
    width: Side = 70
    layers: PositiveInt = 12
    heads: PositiveInt = 6
    stripes: PositiveInt = 2
    dimension: PositiveInt = 256
    patch_dropout: float = Field(0.0, ge=0, le=0.9)  # the share of patches that training skips
    imagenet: str = "facebook/dinov2-small"

    @model_validator(mode="after")
    def _check_geometry(self) -> TransformerSettings:
        if self.height % (PATCH * self.stripes) or self.width % PATCH:
            raise ValueError(f"height must divide by {PATCH * self.stripes} and width by {PATCH}")
        return self

    def build(self, *, pretrained: bool) -> nn.Module:
        network = TransformerNet(self)
        if pretrained:
            weights = _converted(fetch_weights(self.imagenet), network.backbone.grid)
            fill(network.backbone, weights, self.imagenet)
        return network


class Layer(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads, width = heads, heads * HEAD
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.dense = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, HEAD)).permute(2, 0, 3, 1, 4)
        if x.is_cuda:
            attended = functional.scaled_dot_product_attention(q, k, v)
        else:  # the fused kernel's gradient is slow on a processor
            attended = (q @ k.mT / math.sqrt(HEAD)).softmax(dim=3) @ v
        x = x.addcmul(self.scale1, self.dense(attended.transpose(1, 2).flatten(2)))
        return x.addcmul(self.scale2, self.fc2(functional.gelu(self.fc1(self.norm2(x)))))


class Transformer(nn.Module):
    positions: Tensor  # they stay as they start

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        width, self.grid = settings.heads * HEAD, tuple(side // PATCH for side in settings.size)
        self.stripes, self.patch_dropout = settings.stripes, settings.patch_dropout
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.register_buffer("positions", 0.02 * torch.randn(1, 1 + math.prod(self.grid), width))
        self.layer = nn.Sequential(*(Layer(settings.heads) for _ in range(settings.layers)))
        self.layernorm = nn.LayerNorm(width, 1e-6)

    def forward(self, images: Tensor) -> Tensor:
        """(N, 1 + patches, width). The first token sums up the picture."""
        patches = functional.pad(self.patches(images).flatten(2).transpose(1, 2), (0, 0, 1, 0))
        tokens = patches + self.positions
        if self.training and self.patch_dropout:
            tokens = torch.cat([tokens[:, :1], self._drop_patches(tokens[:, 1:])], dim=1)
        return self.layernorm(self.layer(tokens))

    def _drop_patches(self, patches: Tensor) -> Tensor:
        """PatchDropout (Liu et al., 2023), with as many kept in each stripe, for their pooling."""
        stripes = patches.unflatten(1, (self.stripes, -1))
        count = math.ceil(stripes.shape[2] * (1 - self.patch_dropout))
        kept = torch.rand(stripes.shape[:3], device=patches.device).argsort()[..., :count, None]
        return stripes.take_along_dim(kept, dim=2).flatten(1, 2)


class TransformerNet(ProjectionNet):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.backbone, self.stripes = Transformer(settings), settings.stripes
        pooled = settings.heads * HEAD * (1 + settings.stripes)
        self.head = nn.Sequential(
            nn.Linear(pooled, settings.dimension, bias=False),
            Neck(settings.dimension),
        )

    def pooled(self, images: Tensor) -> Tensor:
        tokens = self.backbone(self.normalise_input(images))
        stripes = tokens[:, 1:].unflatten(1, (self.stripes, -1)).mean(dim=2)
        return torch.cat([tokens[:, :1], stripes], dim=1).flatten(1)


def _converted(weights: dict[str, Tensor], grid: tuple[int, ...]) -> dict[str, Tensor]:
    """The hub's weights under our names, with the positions resized from their square grid."""
    own = renamed(weights, NAMES)
    for key in [key for key in own if ".query." in key]:
        parts = [own[key.replace("query", part)] for part in ("query", "key", "value")]
        own[key.replace("query", "qkv")] = torch.cat(parts)
    if (positions := own.get("embeddings.position_embeddings")) is not None:
        square = positions[:, 1:].mT.unflatten(2, (math.isqrt(positions.shape[1]), -1))
        resized = functional.interpolate(square, grid, mode="bicubic").flatten(2).mT
        own["positions"] = torch.cat([positions[:, :1] + own["embeddings.cls_token"], resized], 1)
    return own

"""Augmentation that imitates other cameras. It runs on whole batches, on the training device."""

from __future__ import annotations

import math

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from training.settings import Settings

LUMA = (0.299, 0.587, 0.114)


class Augmentation(Settings):
    """Factors are drawn log-uniformly from [1 / x, x]. Chances are for each picture."""

    flip: float = Field(0.5, ge=0, le=1)
    shift: float = Field(0.08, ge=0, le=1)  # share of each side
    zoom: float = Field(1.15, ge=1)
    rotate: float = Field(5.0, ge=0, le=180)  # degrees
    recolour: float = Field(0.6, ge=0, le=1)  # the chance of the four below
    brightness: float = Field(1.4, ge=1)
    contrast: float = Field(1.4, ge=1)
    saturation: float = Field(1.4, ge=1)
    cast: float = Field(1.1, ge=1)  # a gain for each channel
    blur: float = Field(0.15, ge=0, le=1)
    occlude: float = Field(0.4, ge=0, le=1)

    def __call__(self, images: Tensor) -> Tensor:
        """Takes and returns (N, 3, H, W) in 0-1. Draws come from torch's CPU generator."""
        images = self._move(images).contiguous(memory_format=torch.channels_last)
        self._occlude(images)
        self._blur(images)
        return self._recolour(images)

    def _move(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        angle = _uniform(math.radians(self.rotate), count)
        zoom = _factor(self.zoom, count)
        across = zoom * _factor(self.zoom, count).sqrt() * (1 - 2 * _chance(self.flip, count).int())
        shift = _uniform(2 * self.shift, 2, count)  # the grid spans -1 to 1
        cos, sin, aspect = angle.cos(), angle.sin(), height / width
        terms = [across * cos, -sin * aspect, shift[0], sin / aspect, zoom * cos, shift[1]]
        matrix = torch.stack(terms, dim=1).view(count, 2, 3).to(images.device)
        grid = functional.affine_grid(matrix, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    def _occlude(self, images: Tensor) -> None:
        """Cover a part of the picture with a part of another, as a passer-by would."""
        count, _, height, width = images.shape
        sides = torch.tensor([height, width])
        size = (sides * (0.15 + torch.rand(count, 2) * torch.tensor([0.35, 0.55]))).int()
        corner = ((sides - size) * torch.rand(count, 2)).int()
        rows, columns = (
            (torch.arange(side) - corner[:, axis, None]).remainder(side) < size[:, axis, None]
            for axis, side in enumerate((height, width))
        )
        hit = _chance(self.occlude, count).nonzero()[:, 0]
        mask = (rows[hit, None, :, None] & columns[hit, None, None, :]).to(images.device)
        covers = images[torch.randint(count, hit.shape)].roll((height // 2, width // 2), (2, 3))
        images[hit] = torch.where(mask, covers, images[hit])

    def _blur(self, images: Tensor) -> None:
        """Lose resolution, as a distant person does."""
        hit = _chance(self.blur, len(images)).nonzero()[:, 0]
        scale = 0.3 + 0.4 * torch.rand(()).item()
        if len(hit):
            small = functional.interpolate(images[hit], scale_factor=scale, mode="bilinear")
            images[hit] = functional.interpolate(small, images.shape[2:], mode="bilinear")

    def _recolour(self, images: Tensor) -> Tensor:
        """All four changes are linear, so they fold into one colour matrix and one offset."""
        count = len(images)
        on = _chance(self.recolour, count).view(count, 1, 1)
        saturation, contrast, brightness = (
            _factor(limit, count, 1, 1) ** on
            for limit in (self.saturation, self.contrast, self.brightness)
        )
        gain = brightness * _factor(self.cast, count, 1, 3) ** on
        grey = torch.tensor(LUMA).view(1, 3, 1)
        matrix = (saturation * torch.eye(3) + (1 - saturation) * grey) * contrast * gain
        pixels = images.permute(0, 2, 3, 1).flatten(1, 2)  # (N, H * W, 3)
        level = images.mean(dim=(1, 2, 3)).view(count, 1, 1)
        offset = level * ((1 - contrast) * gain).to(images.device)
        pixels = torch.baddbmm(offset, pixels, matrix.to(images.device)).clamp_(0, 1)
        return pixels.unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)


def _chance(probability: float, count: int) -> Tensor:
    return torch.rand(count) < probability


def _uniform(limit: float, *shape: int) -> Tensor:
    return limit * (2 * torch.rand(shape) - 1)


def _factor(limit: float, *shape: int) -> Tensor:
    return _uniform(math.log(limit), *shape).exp()

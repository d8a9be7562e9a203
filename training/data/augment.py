"""Augmentation that imitates other cameras. It runs on whole batches, on the training device."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor
from torch.nn import functional

from reid_sdk.images.resize import IMAGENET_MEAN
from training.data.transfer import send
from training.settings import Settings

LUMA = (0.299, 0.587, 0.114)
LOW_HEIGHTS, JPEG_HEIGHT, JPEG_QUALITIES = (24, 64), 128, (10, 50)
STRENGTHS = 4  # of each degradation in a batch: one for each picture would keep a GPU waiting


class Augmentation(Settings):
    """Factors are drawn log-uniformly from [1 / x, x]. Chances are for each picture."""

    flip: float = Field(0.5, ge=0, le=1)
    shift: float = Field(0.08, ge=0, le=1)  # share of each side
    pad: NonNegativeInt = 0  # black pixels on each side, before a random crop
    zoom: float = Field(1.15, ge=1)
    rotate: float = Field(5.0, ge=0, le=180)  # degrees
    recolour: float = Field(0.6, ge=0, le=1)  # the chance of the five below
    brightness: float = Field(1.4, ge=1)
    contrast: float = Field(1.4, ge=1)
    saturation: float = Field(1.4, ge=1)
    cast: float = Field(1.1, ge=1)  # a gain for each channel
    hue: float = Field(0.0, ge=0, le=0.5)  # share of a full turn
    relight: float = Field(0.0, ge=0, le=1)  # the chance of the two below
    gamma: float = Field(1.7, ge=1)
    shade: float = Field(1.6, ge=1)  # a gain that drifts over the picture, as sun and shadow do
    blur: float = Field(0.15, ge=0, le=1)
    occlude: float = Field(0.4, ge=0, le=1)
    erase: float = Field(0.0, ge=0, le=1)
    square: NonNegativeInt = 0  # the longest side, in pixels, of a white square on each picture
    loose_box: float = Field(0.0, ge=0, le=1)
    half_hidden: float = Field(0.0, ge=0, le=1)
    truncate: float = Field(0.0, ge=0, le=1)
    grey: float = Field(0.0, ge=0, le=1)
    low_resolution: float = Field(0.0, ge=0, le=1)
    jpeg: float = Field(0.0, ge=0, le=1)

    def __call__(self, images: Tensor) -> Tensor:
        """Takes and returns (N, 3, H, W) in 0-1. Draws come from torch's CPU generator."""
        images = self._move(images).contiguous(memory_format=torch.channels_last)
        self._occlude(images)
        self._blur(images)
        if self.relight:
            self._relight(images)
        images = self._recolour(images)
        images = self._erase(images) if self.erase else images
        images = self._square(images) if self.square else images
        for chance, degrade in (
            (self.loose_box, _loosen_box),
            (self.half_hidden, _hide_half),
            (self.truncate, _truncate),
            (self.grey, _to_grey),
            (self.low_resolution, _lower_resolution),
            (self.jpeg, _compress),
        ):
            for rows in filter(len, _hit(chance, images).chunk(STRENGTHS)) if chance else ():
                images[rows] = degrade(images[rows], images)
        return images

    def _move(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        angle = _uniform(math.radians(self.rotate), count)
        zoom = _factor(self.zoom, count)
        stretch, mirror = _factor(self.zoom, count).sqrt(), 1 - 2 * _chance(self.flip, count).int()
        shift = _uniform(2 * self.shift, 2, count)  # the grid spans -1 to 1
        if self.pad:
            pixels = torch.randint(-self.pad, self.pad + 1, (2, count))
            shift += 2 * pixels / torch.tensor([[width], [height]])
        cos, sin, aspect = angle.cos(), angle.sin(), height / width
        across = [mirror * zoom * stretch * cos, -sin * aspect, shift[0]]
        down = [mirror * sin / aspect, zoom * cos, shift[1]]
        matrix = send(torch.stack(across + down, dim=1).view(count, 2, 3), images.device)
        grid = functional.affine_grid(matrix, list(images.shape), align_corners=False)
        outside = "zeros" if self.pad else "border"
        return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False)

    def _occlude(self, images: Tensor) -> None:
        """Cover a part of the picture with a part of another, as a passer-by would."""
        count, _, height, width = images.shape
        shares = 0.15 + torch.rand(count, 2) * torch.tensor([0.35, 0.55])
        mask = _boxes(images, shares * torch.tensor([height, width]))
        hit = _hit(self.occlude, images)
        others = send(torch.randint(count, hit.shape), images.device)
        covers = images[others].roll((height // 2, width // 2), (2, 3))
        images[hit] = torch.where(mask[hit], covers, images[hit])

    def _erase(self, images: Tensor) -> Tensor:
        """Random erasing: a box of 2 to 40% of the area takes ImageNet's mean colour."""
        count, _, height, width = images.shape
        area = height * width * (0.02 + 0.38 * torch.rand(count)) * _chance(self.erase, count)
        aspect = _factor(10 / 3, count)
        mask = _boxes(images, torch.stack([area * aspect, area / aspect], dim=1).sqrt())
        return torch.where(mask, _channels(IMAGENET_MEAN, images), images)

    def _square(self, images: Tensor) -> Tensor:
        side = torch.randint(1, min(self.square, *images.shape[2:]) + 1, (len(images), 1))
        return torch.where(_boxes(images, side.expand(-1, 2)), 1.0, images)

    def _blur(self, images: Tensor) -> None:
        """Lose resolution, as a distant person does."""
        hit = _hit(self.blur, images)
        scale = 0.3 + 0.4 * torch.rand(()).item()
        if len(hit):
            small = functional.interpolate(images[hit], scale_factor=scale, mode="bilinear")
            images[hit] = functional.interpolate(small, images.shape[2:], mode="bilinear")

    def _relight(self, images: Tensor) -> None:
        """Neither change is linear over the whole picture, so an InstanceNorm cannot undo them."""
        hit = _hit(self.relight, images)
        gamma = send(_factor(self.gamma, len(hit), 1, 1, 1), images.device)
        gains = send(_factor(self.shade, len(hit), 1, 3, 2), images.device)
        gains = functional.interpolate(gains, images.shape[2:], mode="bilinear")
        images[hit] = (gamma * (gains * images[hit]).clamp_(1e-4, 1).log_()).exp_()

    def _recolour(self, images: Tensor) -> Tensor:
        """All five changes are linear, so they fold into one colour matrix and one offset."""
        count = len(images)
        on = _chance(self.recolour, count).view(count, 1, 1)
        saturation, contrast, brightness = (
            _factor(limit, count, 1, 1) ** on
            for limit in (self.saturation, self.contrast, self.brightness)
        )
        gain = brightness * _factor(self.cast, count, 1, 3) ** on
        grey = torch.tensor(LUMA).view(1, 3, 1)
        matrix = (saturation * torch.eye(3) + (1 - saturation) * grey) * contrast * gain
        if self.hue:
            matrix = matrix @ _turn_about_grey(_uniform(math.tau * self.hue, count, 1, 1) * on)
        pixels = images.permute(0, 2, 3, 1).flatten(1, 2)  # (N, H * W, 3)
        level = images.mean(dim=(1, 2, 3)).view(count, 1, 1)
        offset = level * send((1 - contrast) * gain, images.device)
        pixels = torch.baddbmm(offset, pixels, send(matrix, images.device)).clamp_(0, 1)
        return pixels.unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)


def _loosen_box(images: Tensor, _: Tensor) -> Tensor:
    """A detector's margin: up to 40% of the width on each side, and 15% of the height."""
    height, width = images.shape[2:]
    margins = torch.rand(4) * torch.tensor([0.4 * width] * 2 + [0.15 * height] * 2)
    return _resize(functional.pad(images, margins.int().tolist(), "replicate"), height, width)


def _hide_half(images: Tensor, batch: Tensor) -> Tensor:
    """Someone else steps in from below, the left or the right, and hides 30 to 55%."""
    axis, sign = ((2, 1), (3, 1), (3, -1))[int(torch.randint(3, ()))]
    side = images.shape[axis]
    depth = int(side * (0.3 + 0.25 * torch.rand(())))
    entering, covered = (0, side - depth)[::sign]
    others = send(torch.randint(len(batch), (len(images),)), batch.device)
    cover = batch[others].narrow(axis, entering, depth)
    return images.slice_scatter(cover, axis, covered, covered + depth)


def _truncate(images: Tensor, _: Tensor) -> Tensor:
    """The frame's edge or a counter cuts the box short, and leaves the upper 45 to 80%."""
    height, width = images.shape[2:]
    return _resize(images[:, :, : int(height * (0.45 + 0.35 * torch.rand(())))], height, width)


def _to_grey(images: Tensor, _: Tensor) -> Tensor:
    return (images * _channels(LUMA, images)).sum(dim=1, keepdim=True).expand_as(images)


def _lower_resolution(images: Tensor, _: Tensor) -> Tensor:
    height = int(torch.randint(*LOW_HEIGHTS, ()))
    return _resize(_resize(images, height, height // 2), *images.shape[2:])


def _compress(images: Tensor, _: Tensor) -> Tensor:
    """JPEG at a usual crop's size, so that its blocks do not shrink with the network's input."""
    small = _resize(images, JPEG_HEIGHT, JPEG_HEIGHT // 2).flip(1).permute(0, 2, 3, 1)
    stacked = (255 * small).round().byte().flatten(0, 1).contiguous()  # no block spans two of them
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(torch.randint(*JPEG_QUALITIES, ()))]
    encoded = cv2.imencode(".jpg", stacked.cpu().numpy(), quality)[1]
    decoded = send(torch.from_numpy(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), images.device) / 255
    return _resize(decoded.view(small.shape).permute(0, 3, 1, 2).flip(1), *images.shape[2:])


def _resize(images: Tensor, *size: int) -> Tensor:
    return functional.interpolate(images, size, mode="bilinear", antialias=True).clamp(0, 1)


def _boxes(images: Tensor, sizes: Tensor) -> Tensor:
    """(N, 1, H, W) masks of one box each, of (N, 2) heights and widths, placed at random."""
    sides = torch.tensor(images.shape[2:])
    sizes = sizes.int().minimum(sides)
    corners = ((sides - sizes) * torch.rand(len(sizes), 2)).int()
    rows, columns = (
        send((torch.arange(side) - corners[:, at, None]) % side < sizes[:, at, None], images.device)
        for at, side in enumerate(images.shape[2:])
    )
    return rows[:, None, :, None] & columns[:, None, None, :]


def _turn_about_grey(angle: Tensor) -> Tensor:
    """Rodrigues' rotation about the axis R = G = B. A third of a turn takes red to green."""
    cross = torch.tensor([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]) / math.sqrt(3)
    return angle.cos() * torch.eye(3) + angle.sin() * cross + (1 - angle.cos()) / 3


def _channels(values: Sequence[float], images: Tensor) -> Tensor:
    return send(torch.tensor(values).view(3, 1, 1), images.device)


def _hit(probability: float, images: Tensor) -> Tensor:
    """The numbers of the pictures that a change falls on."""
    return send(_chance(probability, len(images)).nonzero()[:, 0], images.device)


def _chance(probability: float, count: int) -> Tensor:
    return torch.rand(count) < probability


def _uniform(limit: float, *shape: int) -> Tensor:
    return limit * (2 * torch.rand(shape) - 1)


def _factor(limit: float, *shape: int) -> Tensor:
    return _uniform(math.log(limit), *shape).exp()

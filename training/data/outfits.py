"""New people from a site's own pictures, for a teacher to describe."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from training.data.transfer import send


def blend(images: Tensor, others: Tensor) -> Tensor:
    """Blend two people, by one share above the waist and another below it."""
    shares = (1.6 * torch.rand(2, len(images), 1, 1, 1) - 0.3).clamp(0, 1)
    return torch.lerp(images, others, send(_halves(shares, images), images.device))


def dye(images: Tensor) -> Tensor:
    """Give tops and trousers random colours. Their pattern and the background stay.

    No change to a whole picture can turn a white shirt into a black coat.
    """
    count, device = len(images), images.device
    person = _foreground(images)
    lower = send(_halves(torch.eye(2)[1].view(2, 1, 1, 1, 1), images), device)
    top, trousers = (_mean(images, person * half) for half in (1 - lower, lower))
    grey = torch.rand(2, count, 1, 1, 1) ** 2  # most clothes are dark, and few are vivid
    tint = 0.3 * torch.rand_like(grey) * torch.randn(2, count, 3, 1, 1)
    colour = send(_halves((0.08 + 0.8 * grey) * tint.exp(), images), device)
    contrast = send(_halves(0.4 + 0.6 * grey + 0.4 * torch.rand_like(grey), images), device)
    light = images.mean((2, 3), True) + 0.01  # the camera's cast falls on the new colour too
    pattern = images - torch.lerp(top, trousers, lower)
    dyed = colour * light / light.mean(1, True) + contrast * pattern
    return torch.lerp(images, dyed.clamp(0, 1), person)


def _foreground(images: Tensor) -> Tensor:
    """(N, 1, H, W) weights: below the head, near the middle, and unlike both ends of their row."""
    height, width = images.shape[2:]
    ends = torch.stack([images[..., :2].mean(3, True), images[..., -2:].mean(3, True)])
    unlike = ((images - ends).abs().amax(2, True).amin(0) / 0.12).clamp(max=1) ** 2
    down, across = (torch.linspace(0, 1, side, device=images.device) for side in (height, width))
    body = (40 * (down - 0.15)).sigmoid()[:, None] * (20 * (0.42 - (across - 0.5).abs())).sigmoid()
    return functional.avg_pool2d(unlike, 3, 1, 1) * body


def _halves(values: Tensor, images: Tensor) -> Tensor:
    """The first of two `values` above the waist, and the second below it."""
    waist = (20 * torch.linspace(-1, 1, images.shape[2])).sigmoid()[:, None]
    return torch.lerp(values[0], values[1], waist)


def _mean(images: Tensor, weights: Tensor) -> Tensor:
    return (images * weights).sum((2, 3), True) / weights.sum((2, 3), True).clamp(min=1)

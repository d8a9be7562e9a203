"""Pictures decoded once, at the network's size, and served as tensors."""

from __future__ import annotations

import hashlib
import math
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from reid_sdk.datasets import Sample
from reid_sdk.errors import ReidError
from reid_sdk.images import Size, load_crops


class ImageCache:
    """Pixels live in an unnamed file under `folder`, so a set may be larger than memory."""

    def __init__(self, samples: Sequence[Sample], size: Size, folder: Path) -> None:
        self.samples, self.size, self.folder = list(samples), size, folder
        self._pixels = self._allocate(len(samples))
        load_crops([sample.path for sample in samples], size, self._pixels)

    def extend(self, count: int) -> np.ndarray:
        """Add `count` rows for `put` to fill, and return their numbers."""
        held, self._pixels = self._pixels, self._allocate(len(self) + count)
        self._pixels[: len(held)] = held
        return np.arange(len(held), len(self))

    def _allocate(self, count: int) -> np.ndarray:
        shape = (count, *self.size, 3)
        # A full disk would kill the process with a bus error, and no message.
        if (needed := math.prod(shape)) > (free := shutil.disk_usage(self.folder).free):
            raise ReidError(
                f"{self.folder}: {count:,} decoded pictures take {needed / 1e6:,.0f} MB, "
                f"and its disk has {free / 1e6:,.0f} MB free"
            )
        with tempfile.TemporaryFile(dir=self.folder) as file:
            return np.memmap(file, np.uint8, "w+", shape=shape)

    def __len__(self) -> int:
        return len(self._pixels)

    def tensor(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """(N, 3, H, W) RGB in 0-1. Bytes cross to the device, and are widened there."""
        crops = torch.from_numpy(np.asarray(self._pixels[rows])).to(device, non_blocking=True)
        return crops.flip(3).permute(0, 3, 1, 2) / 255

    def put(self, rows: np.ndarray, images: torch.Tensor) -> None:
        self._pixels[rows] = to_crops(images)

    def digest(self, rows: np.ndarray) -> str:
        return hashlib.sha256(self._pixels[rows].data).hexdigest()


def to_crops(images: torch.Tensor) -> np.ndarray:
    """(N, H, W, 3) uint8 BGR."""
    return (255 * images).round().byte().permute(0, 2, 3, 1).flip(3).contiguous().cpu().numpy()

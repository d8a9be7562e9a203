"""Pictures decoded once, at the network's size, and served as tensors."""

from __future__ import annotations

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


class Pictures:
    """Pixels live in an unnamed file under `cache`, so a set may be larger than memory."""

    def __init__(self, samples: Sequence[Sample], size: Size, cache: Path, spare: int = 0) -> None:
        """`spare` places follow the samples, for `put` to fill."""
        self.samples = list(samples)
        shape = (len(samples) + spare, *size, 3)
        # A full disk would kill the process with a bus error, and no message.
        if (needed := math.prod(shape)) > (free := shutil.disk_usage(cache).free):
            raise ReidError(
                f"{cache}: {shape[0]:,} decoded pictures take {needed / 1e6:,.0f} MB, "
                f"and its disk has {free / 1e6:,.0f} MB free"
            )
        with tempfile.TemporaryFile(dir=cache) as file:
            self._pixels = np.memmap(file, np.uint8, "w+", shape=shape)
        load_crops([sample.path for sample in samples], size, self._pixels)

    def __len__(self) -> int:
        return len(self._pixels)

    def tensor(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """(N, 3, H, W) RGB in 0-1. Bytes cross to the device, and are widened there."""
        crops = torch.from_numpy(np.asarray(self._pixels[rows])).to(device, non_blocking=True)
        return crops.flip(3).permute(0, 3, 1, 2) / 255

    def put(self, rows: np.ndarray, images: torch.Tensor) -> None:
        self._pixels[rows] = (255 * images).round().byte().permute(0, 2, 3, 1).flip(3).cpu().numpy()

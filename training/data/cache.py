"""Pictures decoded once, at the network's size, and served as tensors."""

from __future__ import annotations

import errno
import hashlib
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reid_sdk.datasets import Sample
from reid_sdk.errors import ReidError
from reid_sdk.images import Size, load_crops
from training.data.transfer import send


class ImageCache:
    """Pixels live in an unnamed file under `folder`, so a set may be larger than memory.

    A machine's processes all map one file. `once` does a piece of work in one of them, and gives
    them all its result when it is done.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        size: Size,
        folder: Path,
        once: Callable[[Callable[[], Any]], Any] = lambda work: work(),
    ) -> None:
        self.samples, self.size, self.folder, self._once = list(samples), size, folder, once
        self._pixels = self._allocate(len(samples))

        def decode() -> None:
            load_crops([sample.path for sample in samples], size, self._pixels)

        once(decode)

    def extend(self, count: int) -> np.ndarray:
        """Add `count` rows for `put` to fill, and return their numbers."""
        held, self._pixels = self._pixels, self._allocate(len(self) + count)
        self._once(lambda: np.copyto(self._pixels[: len(held)], held))
        return np.arange(len(held), len(self))

    def _allocate(self, count: int) -> np.ndarray:
        with ExitStack() as stack:

            def create() -> str:
                file = tempfile.NamedTemporaryFile(dir=self.folder, prefix=".pictures-")  # noqa: SIM115
                return stack.enter_context(file).name

            # The name goes as soon as every process has the file open, so a kill leaves nothing.
            file = open(self._once(create), "r+b", opener=_open_temporary)  # noqa: SIM115
            self._once(lambda: None)
        with file:
            self._once(lambda: self._reserve(file.fileno(), count))
            return np.memmap(file, np.uint8, "r+", shape=(count, *self.size, 3))

    def _reserve(self, descriptor: int, count: int) -> None:
        """A disk that filled later would kill the process with a bus error, and no message.

        So the space is taken at once, before other machines or runs can count on it too.
        """
        needed = max(1, count * math.prod(self.size) * 3)
        try:
            if needed > shutil.disk_usage(self.folder).free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.ftruncate(descriptor, needed)
            if sys.platform == "linux":
                os.posix_fallocate(descriptor, 0, needed)
        except OSError as error:
            os.ftruncate(descriptor, 0)
            free = shutil.disk_usage(self.folder).free
            raise ReidError(
                f"{self.folder}: {count:,} decoded pictures take {needed / 1e6:,.0f} MB, "
                f"and its disk has {free / 1e6:,.0f} MB free ({error.strerror})"
            ) from error

    def __len__(self) -> int:
        return len(self._pixels)

    def tensor(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """(N, 3, H, W) RGB in 0-1."""
        return _to_images(self._read(rows, device), device)

    def tensors(
        self, batches: Sequence[np.ndarray], device: torch.device
    ) -> Iterator[torch.Tensor]:
        """As `tensor` for each batch, while a thread reads the next one from the disk."""
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._read, batches[0], device)
            for rows in batches[1:]:
                crops, ahead = ahead.result(), reader.submit(self._read, rows, device)
                yield _to_images(crops, device)
            yield _to_images(ahead.result(), device)

    def _read(self, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        """For a GPU, straight into pinned memory."""
        shape, pinned = (len(rows), *self.size, 3), device.type == "cuda"
        crops = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        np.take(self._pixels, rows, axis=0, out=crops.numpy(), mode="clip")  # "raise" copies twice
        return crops

    def put(self, rows: np.ndarray, images: torch.Tensor) -> None:
        self._pixels[rows] = to_crops(images)

    def digest(self, rows: np.ndarray) -> str:
        return hashlib.sha256(self._pixels[rows].data).hexdigest()


def to_crops(images: torch.Tensor) -> np.ndarray:
    """(N, H, W, 3) uint8 BGR."""
    return (255 * images).round().byte().permute(0, 2, 3, 1).flip(3).contiguous().cpu().numpy()


def _to_images(crops: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Bytes cross to the device, and are widened there."""
    return send(crops, device).flip(3).permute(0, 3, 1, 2) / 255


def _open_temporary(path: str, flags: int) -> int:
    """Windows opens a temporary file again only with this flag."""
    return os.open(path, flags | getattr(os, "O_TEMPORARY", 0))

"""Copies to the training device that do not make the processor wait for it."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def send(values: Tensor | np.ndarray, device: torch.device) -> Tensor:
    """A plain `.to`, or an index left on the CPU, waits for all the work that a GPU has queued."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda":
        tensor = tensor.contiguous().pin_memory()
    return tensor.to(device, non_blocking=True)

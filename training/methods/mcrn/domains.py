"""One BatchNorm for each domain, on any network."""

from __future__ import annotations

from copy import deepcopy

import torch
from torch import Tensor, nn


class SourceNorms(nn.Module):
    """The source's copy of every BatchNorm. The network keeps the target's, and ships those."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        kinds = (nn.BatchNorm1d, nn.BatchNorm2d)
        found = {name: m for name, m in network.named_modules() if isinstance(m, kinds)}
        self._names = list(found)
        self.norms = nn.ModuleList(map(deepcopy, found.values()))

    def forward(self, network: nn.Module, images: Tensor) -> Tensor:
        """Run `network` with these scales, shifts and statistics in place of its own."""
        tensors = {
            f"{name}.{key}": tensor
            for name, norm in zip(self._names, self.norms, strict=True)
            for key, tensor in norm.state_dict(keep_vars=True).items()
        }
        return torch.func.functional_call(network, tensors, (images,))

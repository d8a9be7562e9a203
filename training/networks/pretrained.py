"""Starting weights from the Hugging Face hub."""

from __future__ import annotations

import re

from torch import Tensor, nn

from reid_sdk.errors import ModelError
from reid_sdk.model.download import hub_file


def fetch_weights(repository: str) -> dict[str, Tensor]:
    from safetensors.torch import load_file

    return load_file(hub_file(repository, "model.safetensors"))


def renamed(weights: dict[str, Tensor], names: dict[str, str]) -> dict[str, Tensor]:
    """Another project's weights under our names. Each of their patterns is replaced in turn."""
    for theirs, ours in names.items():
        weights = {re.sub(theirs, ours, key): value for key, value in weights.items()}
    return weights


def fill(backbone: nn.Module, weights: dict[str, Tensor], repository: str) -> None:
    """`weights` may hold more than `backbone` has, since a network can be cut short."""
    own = backbone.state_dict()
    if wrong := [k for k in own if k not in weights or weights[k].shape != own[k].shape]:
        raise ModelError(f"{repository} does not fit this network: it has no matching {wrong[0]}")
    backbone.load_state_dict({key: weights[key] for key in own})

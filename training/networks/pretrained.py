"""Starting weights from the Hugging Face hub."""

from __future__ import annotations

from torch import Tensor, nn

from reid_sdk.errors import ModelError


def fetch_weights(repository: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        return load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client passes on its HTTP library's errors too
        raise ModelError(f"cannot fetch the ImageNet weights {repository}: {error}") from error


def fill(backbone: nn.Module, weights: dict[str, Tensor], repository: str) -> None:
    """`weights` may hold more than `backbone` has, since a network can be cut short."""
    own = backbone.state_dict()
    if wrong := [k for k in own if k not in weights or weights[k].shape != own[k].shape]:
        raise ModelError(f"{repository} does not fit this network: it has no matching {wrong[0]}")
    backbone.load_state_dict({key: weights[key] for key in own})

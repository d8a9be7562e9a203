"""Any checkpoint or model file as a teacher."""

from __future__ import annotations

import hashlib

import torch
from torch import Tensor
from torch.nn import functional

from reid_sdk.embedder import Embedder
from reid_sdk.model import ModelFile
from training.compute.encoder import Embeddings
from training.data.cache import to_crops
from training.engine.checkpoint import Checkpoint, load_weights
from training.methods.distillation import Teacher


def load_teacher(name: str, device: torch.device) -> Teacher:
    weights = load_weights(name)
    if isinstance(weights, Checkpoint):
        return _from_checkpoint(weights, device)
    return _from_model_file(weights, device)


def _from_checkpoint(checkpoint: Checkpoint, device: torch.device) -> Teacher:
    network = checkpoint.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    size = tuple(checkpoint.recipe.network.size)

    def embed(images: Tensor) -> Tensor:
        return Embeddings.of(network(functional.interpolate(images, size, mode="bilinear"))).vectors

    return Teacher(embed, checkpoint.space(), checkpoint.provenance)


def _from_model_file(model: ModelFile, device: torch.device) -> Teacher:
    embedder = Embedder(model, "cpu" if device.type == "cpu" else "auto")

    def embed(images: Tensor) -> Tensor:
        return torch.from_numpy(embedder.embed(to_crops(images))).to(device)

    return Teacher(embed, hashlib.sha256(model.data).hexdigest(), model.manifest.provenance)

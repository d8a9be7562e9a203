"""Scoring a checkpoint on a test split with torch, on the device that trained it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from reid_sdk.datasets import Sample
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.model.manifest import Score
from training.compute.distributed import Distributed
from training.compute.encoder import Encoder
from training.data.cache import ImageCache
from training.engine.checkpoint import Checkpoint
from training.kernels.plain import correlation_maxima
from training.methods.triplet import match_in_tiles


@torch.no_grad()
def score_checkpoint(
    path: Path, queries: Sequence[Sample], gallery: Sequence[Sample], dist: Distributed
) -> Score:
    """As `reid evaluate` scores its export: by its matcher if it has one, or else by cosine."""
    checkpoint = Checkpoint.load(path)
    network = checkpoint.network().to(dist.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    images = ImageCache([*queries, *gallery], checkpoint.recipe.network.size, path.parent)
    features = Encoder(network, images, torch.float32, dist).embed(np.arange(len(images)))
    if dist.device.type == "cpu":  # maps come in FP16, which it multiplies slowly
        features = features.apply(torch.Tensor.float)
    asked, held = features[: len(queries)], features[len(queries) :]

    def similarity(rows: slice) -> np.ndarray:
        if asked.maps is None or held.maps is None:
            return (asked.vectors[rows] @ held.vectors.T).cpu().numpy()
        maps = asked.maps[rows], held.maps
        return match_in_tiles(network.matcher, correlation_maxima, *maps).cpu().numpy()

    scores = score_ranking(similarity, queries, gallery)
    return Score(rank1=scores.rank1, mean_ap=scores.mean_ap)

"""Rank-1 and mAP of the bundled model at each precision: `python -m benchmarks.accuracy`.

With --peers it scores the peers instead, which takes longer and does not depend on our model.
Given checkpoints, it prints their scores, by torch and on a GPU if there is one.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.report import arguments, publish, table
from benchmarks.research_data import listed
from reid_sdk import ReIdentifier
from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.images import load_crops, to_model_input
from reid_sdk.matching.nearest import cosine
from reid_sdk.model.manifest import Score

type Embed = Callable[[list[Path]], np.ndarray]

SPLITS = {"market": "Market-1501", "cuhk03": "CUHK03", "ward": "WARD", "viper": "VIPeR"}


def score_split(embed: Embed, split: str) -> Score:
    sides = read_dataset(listed(split)).test_split()
    scores = score_ranking(cosine(*(embed([s.path for s in side]) for side in sides)), *sides)
    return Score(rank1=round(scores.rank1, 2), mean_ap=round(scores.mean_ap, 2))


def row(name: str, embed: Embed) -> dict[str, str]:
    scores = {title: score_split(embed, split) for split, title in SPLITS.items()}
    return {"Model": name} | {t: f"{s.rank1:.1f} / {s.mean_ap:.1f}" for t, s in scores.items()}


def checkpoint_row(path: str) -> dict[str, str]:
    import torch

    from training.compute.hardware import choose_device, choose_dtype
    from training.engine.checkpoint import Checkpoint

    checkpoint, device = Checkpoint.load(path), choose_device("auto")
    network, dtype = checkpoint.network().to(device), choose_dtype("auto", device)

    @torch.no_grad()
    @torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
    def embed(paths: list[Path]) -> np.ndarray:
        crops = load_crops(paths, checkpoint.recipe.network.size)
        parts = (to_model_input(crops[at : at + 256]) for at in range(0, len(crops), 256))
        return torch.cat([network(torch.from_numpy(p).to(device)) for p in parts]).cpu().numpy()

    return row(path, embed)


def main() -> None:
    if paths := arguments():
        print(table([*map(checkpoint_row, paths)]))
        return
    if "--peers" in sys.argv:
        from benchmarks.peers import FASTEST, Peer

        publish("peer-accuracy", table([row(name, Peer(name).embed) for name in FASTEST]))
        return
    from export.onnx import export_checkpoint

    models = {"INT8 (the default)": "default", "FP32": export_checkpoint("default", "default")[0]}
    publish("accuracy", table([row(n, ReIdentifier(m).embed) for n, m in models.items()]))


if __name__ == "__main__":
    main()

"""`reid evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json
from reid_sdk.datasets import read_dataset, single_camera
from reid_sdk.evaluation.models import score_model
from reid_sdk.evaluation.ranking import Scores
from reid_sdk.plots import plotting


def evaluate(
    data: Annotated[Path, typer.Option(help="A labelled folder or CSV.")],
    model: options.ModelOption = None,
    plot: Annotated[Path | None, typer.Option(help="Write the CMC curve here.")] = None,
    cosine: Annotated[bool, typer.Option("--cosine", help="Ignore a model's matcher.")] = False,
    json: options.JsonOption = False,
    device: options.DeviceOption = "auto",
) -> None:
    """Score a model on labelled pictures: CMC and mAP, single query, with no re-ranking."""
    queries, gallery = read_dataset(data).test_split()
    with ReIdentifier(model, device=device) as reid:
        matcher = None if cosine else reid.manifest.matcher
        scores = score_model(reid.embedder, matcher, queries, gallery)
    ranking = "the QAConv matcher" if matcher else "cosine"
    across = not single_camera([*queries, *gallery])
    if json:
        print_json(
            {
                "rank1": scores.rank1,
                "mean_ap": scores.mean_ap,
                "cmc": scores.cmc.tolist(),
                "queries": scores.queries,
                "gallery": len(gallery),
                "ranking": ranking,
                "across_cameras": across,
            }
        )
    else:
        print(f"{scores.queries} queries against {len(gallery)} pictures, ranked by {ranking}.")
        if not across:
            print("No two cameras are named, so these scores overstate accuracy across cameras.")
        ranks = (f"rank-{k} {scores.cmc[k - 1]:.1f}" for k in (1, 5, 10))
        print(*ranks, f"mAP {scores.mean_ap:.1f}", sep="  ")
    if plot:
        _plot(scores, f"{reid.manifest.name} on {data.resolve().stem}", plot)


def _plot(scores: Scores, title: str, path: Path) -> None:
    with plotting(path) as figure:
        axes = figure.subplots()
        axes.plot(np.arange(1, len(scores.cmc) + 1), scores.cmc, marker=".")
        axes.set(xlabel="Rank", ylabel="Queries with a true match by this rank (%)")
        axes.set_title(f"{title}: rank-1 {scores.rank1:.1f}, mAP {scores.mean_ap:.1f}")

"""`reid evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import ReIdentifier
from reid_sdk.cli import options
from reid_sdk.cli.output import print_json, print_table
from reid_sdk.datasets import read_dataset, single_camera
from reid_sdk.evaluation.models import score_model
from reid_sdk.evaluation.track_files import read_views
from reid_sdk.evaluation.tracking import TrackScores, score_tracks
from reid_sdk.visualize.plots import plot_cmc

TRACKS = "What reid track --out wrote: one .jsonl, or CAMERA=FILE for each MOT text file."
TRUTH = "True boxes and IDs as MOT text. CAMERA=FILE, once for each camera."


def evaluate(
    data: Annotated[Path | None, typer.Option(help="A labelled folder or CSV.")] = None,
    model: options.ModelOption = None,
    plot: Annotated[Path | None, typer.Option(help="Write the CMC curve here.")] = None,
    cosine: Annotated[bool, typer.Option("--cosine", help="Ignore a model's matcher.")] = False,
    json: options.JsonOption = False,
    device: options.DeviceOption = "auto",
    tracks: Annotated[list[str] | None, typer.Option(help=TRACKS)] = None,
    truth: Annotated[list[str] | None, typer.Option(help=TRUTH)] = None,
) -> None:
    """Score a model on labelled pictures in CMC and mAP, or tracks in IDF1 and HOTA."""
    if data and not (tracks or truth):
        _evaluate_model(data, model, plot, cosine, json, device)
    elif tracks and truth and not (data or model or plot or cosine):
        _evaluate_tracks(tracks, truth, json)
    else:
        raise typer.BadParameter("give --data to score a model, or only --tracks and --truth")


def _evaluate_tracks(tracks: list[str], truth: list[str], json: bool) -> None:
    report = score_tracks(read_views(map(_named, tracks), map(_named, truth)))
    if json:
        print_json(report)
        return
    rows = list(report.cameras.items())
    if len(rows) > 1:
        rows += [("within cameras", report.within), ("across cameras", report.across)]
    print_table([_row(name, scores) for name, scores in rows])


def _named(text: str) -> tuple[str | None, Path]:
    camera, equals, path = text.partition("=")
    return (camera, Path(path)) if equals and not Path(text).exists() else (None, Path(text))


def _row(camera: str, scores: TrackScores) -> dict[str, object]:
    shares = {"IDF1": scores.idf1, "IDP": scores.idp, "IDR": scores.idr}
    shares |= {"HOTA": scores.hota, "DetA": scores.deta, "AssA": scores.assa}
    counts = {"people": scores.people, "IDs": scores.ids, "frames": scores.frames}
    return {"camera": camera, **{name: f"{one:.1f}" for name, one in shares.items()}, **counts}


def _evaluate_model(
    data: Path, model: str | None, plot: Path | None, cosine: bool, json: bool, device: str
) -> None:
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
        plot_cmc(scores, f"{reid.manifest.name} on {data.resolve().stem}", plot)

"""Adapting a network to one site's cameras, with no source set."""

from __future__ import annotations

import json
import logging
import math
import time
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np

from reid_sdk.datasets import Sample, single_camera
from reid_sdk.errors import ReidError
from reid_sdk.evaluation.timing import median_seconds
from reid_sdk.files import replacing
from training import discriminants, settling
from training.checkpoint import Checkpoint
from training.encoder import BATCH, Encoder
from training.hardware import choose_device
from training.loop import Run, working
from training.methods.mcrn.method import Mcrn
from training.recipe import Recipe, load_recipe
from training.run_folder import RunFolder
from training.settling import carry_calibration, settle

log = logging.getLogger(__name__)

LEAST_SECONDS = 5
CLUSTERS = "clusters.json"
RECIPES = {  # by whether there is a trained start, and whether there are labels
    (True, False): "adapt",
    (True, True): "fine-tune",
    (False, False): "adapt-imagenet",
    (False, True): "default",
}


def adapt(
    target: Path,
    out: Path,
    *,
    start: str | Path = "default",
    overrides: Sequence[str] = (),
    device: str = "auto",
    labelled: bool = False,
    deadline: float = math.inf,
) -> Path:
    """Train on `target` into the folder `out`, and return the checkpoint.

    `target` has one subfolder for each camera, or is a set for `--data` if `labelled`. `overrides`
    are as for `reid train --set`. Training is squeezed to end by `deadline`, a `time.monotonic()`.
    The groups that were taken for people go into clusters.json, as lists of [path, camera].
    """
    original, recipe = _plan(str(start), overrides, labelled=labelled)
    sets = ([target], []) if labelled else ([], [target])
    with working(device) as team:
        run = Run(recipe, *sets, RunFolder(out), team)
        if run.history and run.finished and (out / CLUSTERS).exists():
            return run.folder.best
        samples = run.data.people.samples if labelled else run.data.target
        if not labelled and single_camera(samples):
            log.warning(
                "The footage names one camera or none, so it teaches little of other views."
            )
        seconds = _training_seconds(run, len(samples), deadline)
        if isinstance(run.method, Mcrn):
            run.method.deadline = time.monotonic() + seconds
        run.complete(seconds)
        groups = run.method.groups() if isinstance(run.method, Mcrn) else run.data.people.labels
        if original and recipe.epochs:
            _settled(run, original, groups).save(run.folder.best)
    _save_clusters(samples, groups, out / CLUSTERS)
    return run.folder.best


def check_options(start: str, overrides: Sequence[str], device: str, *, labelled: bool) -> None:
    """Raise what `adapt` would of these, before any time goes on gathering its pictures."""
    _plan(start, overrides, labelled=labelled)
    choose_device(device)


def _training_seconds(run: Run, pictures: int, deadline: float) -> float:
    """The time left, less what the pictures that are embedded after training will take."""
    each, held_out = _seconds_a_picture(run.encoder), len(run.data.held_out.samples)
    left, least = deadline - time.monotonic(), each * (pictures + held_out) + LEAST_SECONDS
    if left < least:  # every picture is embedded before the first step
        raise ReidError(f"reading {pictures:,} pictures leaves no time to train: raise --minutes")
    after = 2 * held_out
    if run.method.context.warm:
        after += min(pictures, settling.MOST_PICTURES) + 3 * min(pictures, settling.MOST_PAIRED)
    if run.recipe.discriminants:
        after += min(pictures, discriminants.MOST_PICTURES)
    return max(least, left - each * after)


def _seconds_a_picture(encoder: Encoder) -> float:
    rows = np.arange(min(BATCH, len(encoder.pictures)))
    return median_seconds(lambda: encoder.embed(rows).vectors.cpu(), 0) / len(rows)


def _settled(run: Run, original: Checkpoint, groups: np.ndarray) -> Checkpoint:
    before = deepcopy(run.network)
    original.fill(before)
    settle(run.encoder, before, groups)
    if not isinstance(run.method, Mcrn):
        settling.recentre(run.encoder, groups)
    adapted = run.validated()
    score = adapted.provenance.scores.get("validation")
    if score and score.mean_ap < (first := run.history[0]["mean_ap"]):
        fell = f"{first:.1f} to {score.mean_ap:.1f}"
        log.warning("Worse: mAP on held-out people fell from %s. The original is kept.", fell)
        return original
    if adapted.calibration or not original.calibration:
        return adapted
    carried = carry_calibration(original.calibration, run.encoder, before, groups)
    return adapted.model_copy(update={"calibration": carried})


def _plan(
    start: str, overrides: Sequence[str], *, labelled: bool
) -> tuple[Checkpoint | None, Recipe]:
    """The trained start, if any, and the recipe that suits it."""
    original = None if start == "imagenet" else Checkpoint.load(start)
    if original and original.recipe.network.kind == "qaconv":
        raise ReidError(f"{start}: a QAConv network cannot be adapted; train it with reid train")
    name = RECIPES[original is not None, labelled]
    fitted = []
    if original:
        own = original.recipe.optimiser
        fitted += [f"optimiser.backbone_factor={own.backbone_factor}"]
        fitted += [f"optimiser.frozen={json.dumps(own.frozen)}"]
    values = dict(load_recipe(name, [*fitted, *overrides]))
    if original:
        values |= {"start": start, "network": original.recipe.network}
    return original, Recipe.checked(values, name)


def _save_clusters(samples: Sequence[Sample], groups: np.ndarray, path: Path) -> None:
    clusters: list[list[tuple[str, str | None]]] = [[] for _ in range(groups.max() + 1)]
    for (picture, _, camera), group in zip(samples, groups, strict=True):
        if group >= 0:
            clusters[group].append((str(picture), camera and camera.partition("/")[2]))
    with replacing(path) as draft:
        draft.write_text(json.dumps(clusters), encoding="utf-8")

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

from reid_sdk.datasets import Sample, read_unlabelled
from reid_sdk.errors import ReidError
from reid_sdk.files import replacing
from reid_sdk.metrics import single_camera
from training.checkpoint import Checkpoint
from training.loop import Run, working
from training.methods.mcrn.method import Mcrn
from training.recipe import Recipe, load_recipe
from training.run_folder import RunFolder
from training.settling import MOST_PICTURES, carry_calibration, settle

log = logging.getLogger(__name__)

FEWEST_STEPS, MOST_STEPS, PICTURES_A_STEP = 20, 400, 32  # an epoch shows each picture twice
SETTLING_RATE = 500  # pictures a second, on two cores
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
    original = None if start == "imagenet" else Checkpoint.load(start)
    if original and original.recipe.network.kind == "qaconv":
        raise ReidError(f"{start}: a QAConv network cannot be adapted; train it with reid train")
    recipe = _recipe(target, str(start), original, overrides, labelled=labelled)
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
        seconds = deadline - time.monotonic() - min(len(samples), MOST_PICTURES) / SETTLING_RATE
        if seconds < LEAST_SECONDS:
            raise ReidError("reading the pictures left no time to train: raise --minutes")
        run.complete(seconds)
        groups = run.method.groups() if isinstance(run.method, Mcrn) else run.data.people.labels
        if original and recipe.epochs:
            _settled(run, original, groups).save(run.folder.best)
    _save_clusters(samples, groups, out / CLUSTERS)
    return run.folder.best


def _settled(run: Run, original: Checkpoint, groups: np.ndarray) -> Checkpoint:
    before = deepcopy(run.network)
    original.fill(before)
    settle(run.encoder, before, groups)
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


def _recipe(
    target: Path,
    start: str,
    original: Checkpoint | None,
    overrides: Sequence[str],
    *,
    labelled: bool,
) -> Recipe:
    name = RECIPES[original is not None, labelled]
    fitted = []
    if original:
        own = original.recipe.optimiser
        fitted += [f"optimiser.backbone_factor={own.backbone_factor}"]
        fitted += [f"optimiser.frozen={json.dumps(own.frozen)}"]
    if not labelled:
        steps = np.clip(len(read_unlabelled(target)) // PICTURES_A_STEP, FEWEST_STEPS, MOST_STEPS)
        fitted += [f"method.steps={steps}"]
    values = dict(load_recipe(name, [*fitted, *overrides]))
    if original:
        values |= {"start": start, "network": original.recipe.network}
    return Recipe.checked(values, name)


def _save_clusters(samples: Sequence[Sample], groups: np.ndarray, path: Path) -> None:
    clusters: list[list[tuple[str, str | None]]] = [[] for _ in range(groups.max() + 1)]
    for (picture, _, camera), group in zip(samples, groups, strict=True):
        if group >= 0:
            clusters[group].append((str(picture), camera and camera.partition("/")[2]))
    with replacing(path) as draft:
        draft.write_text(json.dumps(clusters), encoding="utf-8")

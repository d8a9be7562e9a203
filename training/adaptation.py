"""Adapting a network to one site's cameras, with no source set."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np

from reid_sdk.datasets import Sample, read_unlabelled
from reid_sdk.files import replacing
from training.checkpoint import Checkpoint
from training.loop import Run, working
from training.methods.mcrn.method import Mcrn
from training.recipe import Recipe, load_recipe
from training.run_folder import RunFolder
from training.settling import MOST_PICTURES, carry_calibration, settle

FEWEST_STEPS, MOST_STEPS, PICTURES_A_STEP = 20, 400, 32  # an epoch shows each picture twice
SETTLING_RATE = 500  # pictures a second, on two cores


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
    recipe = _recipe(target, str(start), original, overrides, labelled=labelled)
    sets = ([target], []) if labelled else ([], [target])
    with working(device) as team:
        run = Run(recipe, *sets, RunFolder(out), team)
        samples = run.data.people.samples if labelled else run.data.target
        settling = min(len(samples), MOST_PICTURES) / SETTLING_RATE
        run.complete(max(1e-3, deadline - time.monotonic() - settling))
        groups = run.method.labels if isinstance(run.method, Mcrn) else run.data.people.labels
        adapted = Checkpoint.load(run.folder.best)
        if original:
            before = deepcopy(run.network)
            original.fill(before)
            settle(run.encoder, before, groups)
            adapted = run.validated()
            if original.calibration and not adapted.calibration:
                carried = carry_calibration(original.calibration, run.encoder, before, groups)
                adapted = adapted.model_copy(update={"calibration": carried})
    adapted.save(run.folder.best)
    _save_clusters(samples, groups, out / "clusters.json")
    return run.folder.best


def _recipe(
    target: Path,
    start: str,
    original: Checkpoint | None,
    overrides: Sequence[str],
    *,
    labelled: bool,
) -> Recipe:
    name = (
        ("fine-tune" if labelled else "adapt")
        if original
        else "default"
        if labelled
        else "adapt-imagenet"
    )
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

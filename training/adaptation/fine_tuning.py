"""Training a network on a site, within a time limit."""

from __future__ import annotations

import logging
import math
import time
from copy import deepcopy

import numpy as np
from torch import nn

from reid_sdk.datasets import single_camera
from reid_sdk.errors import ReidError
from reid_sdk.evaluation.timing import median_seconds
from reid_sdk.model.manifest import Score
from training.adaptation import regularise
from training.adaptation.result import Adaptation, Comparison
from training.compute.encoder import BATCH
from training.engine.checkpoint import Checkpoint
from training.engine.loop import Run
from training.engine.recipe import load_recipe
from training.engine.validation import with_quality
from training.methods.mcrn.method import Mcrn
from training.pipeline import complete
from training.postprocess import discriminants

log = logging.getLogger(__name__)

LEAST_SECONDS = 5


def fine_tune(run: Run, original: Checkpoint | None, deadline: float) -> Adaptation:
    people, teacher = run.data.people, run.recipe.teacher
    samples = people.samples or run.data.target
    if not people and not teacher and single_camera(samples):
        log.warning("The footage names one camera or none, so it teaches little of other views.")
    start = deepcopy(run.network)
    if run.recipe.network.kind == "osnet" and run.recipe.epochs and not run.history:
        regularise.recentre(run.encoder, len(samples), 1)  # its embeddings come from a ReLU
    seconds = _training_seconds(run, len(samples), deadline)
    if isinstance(run.method, Mcrn):
        run.method.deadline = time.monotonic() + seconds
    complete(run, seconds)
    groups = run.method.groups() if isinstance(run.method, Mcrn) else people.labels
    if run.recipe.epochs and teacher and not people:
        adapted = _normalised(run, len(samples))
    elif run.recipe.epochs and original:
        original.fill(start)
        adapted = _regularised(run, original, start, groups)
    else:
        adapted = with_quality(Checkpoint.load(run.folder.best), run.data, run.dist.device)
    comparisons = []
    if original and run.recipe.epochs and (score := adapted.provenance.scores.get("validation")):
        comparisons = [Comparison("held-out people", Score.model_validate(run.history[0]), score)]
    return Adaptation(original, adapted, samples, groups, comparisons)


def _normalised(run: Run, pictures: int) -> Checkpoint:
    """A student of unlabelled pictures, with WCCN over the clusters that `adapt` would find."""
    method = load_recipe("adapt").method
    assert method.kind == "mcrn"
    regularise.normalise_clusters(run.encoder, pictures, method.clustering)
    return run.checkpoint()


def _regularised(
    run: Run, original: Checkpoint, start: nn.Module, groups: np.ndarray
) -> Checkpoint:
    """A trained start after more training, drawn back towards it and calibrated."""
    same_space = not run.recipe.teacher  # a teacher moves the student to its own
    if same_space:
        regularise.regularise(run.encoder, start, groups)
        if run.data.people:
            regularise.recentre(run.encoder, len(groups), regularise.trusted_share(groups))
    adapted = with_quality(run.checkpoint(), run.data, run.dist.device)
    if adapted.calibration or not (original.calibration and same_space):
        return adapted
    rows = regularise.sample(len(groups), regularise.MOST_PAIRED)
    before, after = (
        run.encoder.embed(rows, net.eval()).vectors.cpu().numpy() for net in (start, run.network)
    )
    carried = regularise.carry_calibration(original.calibration, before, after, groups[rows])
    return adapted.model_copy(update={"calibration": carried})


def _training_seconds(run: Run, pictures: int, deadline: float) -> float:
    """The time left, less what the pictures that are embedded after training will take."""
    if deadline == math.inf:
        return math.inf
    rows, held_out = np.arange(min(BATCH, pictures)), len(run.data.held_out.samples)
    each = median_seconds(lambda: run.encoder.embed(rows).vectors.cpu(), 0) / len(rows)
    left, least = deadline - time.monotonic(), each * (pictures + held_out) + LEAST_SECONDS
    if left < least:  # every picture is embedded before the first step
        raise ReidError(f"reading {pictures:,} pictures leaves no time to train: raise --minutes")
    after = 2 * held_out
    if run.method.context.warm_start:
        after += min(pictures, regularise.MOST_PICTURES) + 3 * min(pictures, regularise.MOST_PAIRED)
    elif run.recipe.teacher:
        after += min(pictures, regularise.MOST_PICTURES)
    if run.recipe.discriminants:
        after += min(pictures, discriminants.MOST_PICTURES)
    return max(least, left - each * after)

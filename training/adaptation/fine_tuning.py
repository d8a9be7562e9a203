"""Training a network on a site, within a time limit."""

from __future__ import annotations

import logging
import math
import time
from copy import deepcopy

import numpy as np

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
    if teacher and not people and run.recipe.epochs:
        method = load_recipe("adapt").method
        assert method.kind == "mcrn"
        regularise.normalise_clusters(run.encoder, len(samples), method.clustering)
        return Adaptation(original, run.checkpoint(), samples, groups)
    if not (original and run.recipe.epochs):
        best = with_quality(Checkpoint.load(run.folder.best), run.data, run.dist.device)
        return Adaptation(original, best, samples, groups)

    original.fill(start)
    if not teacher:  # which moves the student to another space than the start's
        regularise.regularise(run.encoder, start, groups)
        if people:
            regularise.recentre(run.encoder, len(groups), regularise.trusted_share(groups))
    adapted, comparisons = with_quality(run.checkpoint(), run.data, run.dist.device), []
    if original.calibration and not adapted.calibration and not teacher:
        rows = regularise.sample(len(groups), regularise.MOST_PAIRED)
        before, after = (
            run.encoder.embed(rows, net.eval()).vectors.cpu().numpy()
            for net in (start, run.network)
        )
        carried = regularise.carry_calibration(original.calibration, before, after, groups[rows])
        adapted = adapted.model_copy(update={"calibration": carried})
    if score := adapted.provenance.scores.get("validation"):
        comparisons = [Comparison("held-out people", Score.model_validate(run.history[0]), score)]
    return Adaptation(original, adapted, samples, groups, comparisons)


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

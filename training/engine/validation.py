"""Scoring and calibrating a network on the held-out identities."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.images import load_crops, to_model_input
from reid_sdk.matching.calibration import DomainScores, fit_calibration
from reid_sdk.matching.nearest import Similarity
from reid_sdk.matching.open_set import Judge
from reid_sdk.matching.qaconv import qaconv_scores
from reid_sdk.matching.quality import GROUP, degraded_groups, fit_quality
from reid_sdk.model.manifest import Calibration, Score
from training.compute.encoder import BATCH, Embeddings
from training.data.sets import Identities
from training.engine.checkpoint import Checkpoint
from training.engine.run_data import RunData
from training.methods.base import Method


def compare(method: Method, rows: np.ndarray) -> np.ndarray:
    """The method's scores of these pictures against each other. Each is scored in one process."""
    encoder = method.context.encoder
    scores = encoder.compare(encoder.embed(rows), method.similarity, lambda whole: whole)
    return scores.cpu().numpy()


def score(similarity: Similarity, people: Identities) -> Score:
    """Each picture queries all the others."""
    scores = score_ranking(similarity, people.samples, people.samples)
    return Score(rank1=scores.rank1, mean_ap=scores.mean_ap)


def calibrate(scores: np.ndarray, people: Identities) -> Calibration | None:
    """None with too few people, and then `identify` asks for `reid calibrate`."""
    sites = []
    for number in np.unique(people.sets):
        rows = np.flatnonzero(people.sets[people.labels] == number)  # a set's rows are consecutive
        own = slice(rows[0], rows[-1] + 1)
        if np.count_nonzero(people.sets == number) > 1:
            sites.append(DomainScores.score(scores[own, own].__getitem__, people.samples[own]))
    try:
        return fit_calibration(sites)
    except DatasetError:
        return None


@torch.no_grad()
def with_quality(checkpoint: Checkpoint, data: RunData, device: torch.device) -> Checkpoint:
    """With a measure of picture quality, if it has a calibration that lacks one."""
    calibration = checkpoint.calibration
    if not calibration or calibration.quality:
        return checkpoint
    network, size = checkpoint.network().to(device), checkpoint.recipe.network.size
    matcher = getattr(network, "matcher", None)

    def scored(pictures: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        images = torch.from_numpy(to_model_input(load_crops(pictures, size))).to(device)
        parts = [Embeddings.of(network(batch)) for batch in images.split(BATCH)]
        vectors = torch.cat([part.vectors for part in parts]).cpu().numpy()
        if not matcher:
            return vectors, vectors @ vectors.T
        maps = np.concatenate([part.maps.cpu().numpy() for part in parts if part.maps is not None])
        return vectors, qaconv_scores(matcher.fold(), maps, maps)

    groups = map(scored, degraded_groups(large_sets(max(data.people, data.held_out, key=len))))
    quality = fit_quality(Judge(calibration, cosine=not matcher), groups)
    calibration = calibration.model_copy(update={"quality": quality})
    return checkpoint.model_copy(update={"calibration": calibration})


def large_sets(people: Identities) -> list[list[list[Path]]]:
    """Each set's people's pictures. If none can fill two groups, all count as one set."""
    pictures = [[people.samples[row].path for row in rows] for rows in people.rows]
    numbers = (np.flatnonzero(people.sets == one) for one in np.unique(people.sets))
    sets = ([pictures[at] for at in own] for own in numbers)
    return [own for own in sets if len(own) >= 2 * GROUP] or [pictures]

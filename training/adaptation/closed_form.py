"""Adapting a model file by a last layer fitted in closed form: centring, and then WCCN."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from reid_sdk.datasets import Sample
from reid_sdk.embedder import Embedder
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import extract
from reid_sdk.matching.nearest import cosine, unit
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Provenance
from training.adaptation.regularise import carry_calibration, trusted_share
from training.adaptation.result import Adaptation, Comparison
from training.engine import validation
from training.engine.loop import inherit
from training.engine.recipe import Recipe
from training.engine.run_data import RunData
from training.postprocess.model_file import append_projection
from training.postprocess.whitening import wccn


def refit(original: ModelFile, recipe: Recipe, data: RunData) -> Adaptation:
    samples, groups = data.people.samples or data.target, data.people.labels
    vectors = embed(original, samples)
    if recipe.method.kind == "mcrn":
        clustering = recipe.method.clustering
        groups = clustering(unit(vectors - vectors.mean(axis=0)), samples)
        if groups.max() + 1 < clustering.fewest:
            raise DatasetError(clustering.advice(groups))
    mean = trusted_share(groups) * vectors.mean(axis=0)
    matrix = wccn(unit(vectors - mean), groups, np.array([s.camera or "" for s in samples]))
    matrix = (matrix / np.linalg.norm(matrix, 2)).astype(np.float32)

    calibration, comparisons = original.manifest.calibration, []
    if calibration:
        after = unit((vectors - mean) @ matrix)
        calibration = carry_calibration(calibration, vectors, after, groups, recentred=True)
    if len(data.held_out):
        before = embed(original, data.held_out.samples)
        both = (before, unit((before - mean) @ matrix))
        scores = (validation.score(cosine(each, each), data.held_out) for each in both)
        comparisons = [Comparison("held-out people", *scores)]
    own = Provenance(data=tuple(data.names), terms=recipe.terms)
    adapted = append_projection(original, mean, matrix).with_manifest(
        calibration=calibration, provenance=inherit([original.manifest.provenance, own])
    )
    return Adaptation(original, adapted, samples, groups, comparisons)


def embed(model: ModelFile, samples: Sequence[Sample]) -> np.ndarray:
    with closing(Embedder(model, "cpu")) as embedder:
        return extract(embedder, samples).vectors

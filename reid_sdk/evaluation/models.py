"""Scoring a model file on labelled pictures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from reid_sdk.datasets import Sample
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.ranking import Scores, score_ranking
from reid_sdk.images import Image
from reid_sdk.matching.nearest import Similarity, cosine
from reid_sdk.matching.qaconv import qaconv_scores
from reid_sdk.model.manifest import Matcher


@dataclass(frozen=True)
class ExtractedFeatures:
    vectors: np.ndarray
    maps: np.ndarray | None  # FP16, for a model with a matcher


def extract(embedder: Embedder, samples: Sequence[Sample]) -> ExtractedFeatures:
    return extract_pictures(embedder, [sample.path for sample in samples])


def extract_pictures(embedder: Embedder, pictures: Sequence[Image]) -> ExtractedFeatures:
    manifest = embedder.model.manifest
    vectors = np.empty((len(pictures), manifest.dimension), np.float32)
    matcher = manifest.matcher
    maps = np.empty((len(pictures), *matcher.shape), np.float16) if matcher else None
    for batch in embedder.batches(tqdm(pictures, unit="picture", leave=False, disable=None)):
        vectors[batch.rows] = batch.vectors
        if maps is not None:
            maps[batch.rows] = batch.outputs[1]
    return ExtractedFeatures(vectors, maps)


def similarity(
    matcher: Matcher | None, queries: ExtractedFeatures, gallery: ExtractedFeatures
) -> Similarity:
    """The model's matcher if it has one, and otherwise the cosine."""
    query_maps, gallery_maps = queries.maps, gallery.maps
    if matcher is None or query_maps is None or gallery_maps is None:
        return cosine(queries.vectors, gallery.vectors)
    return lambda rows: qaconv_scores(matcher, query_maps[rows], gallery_maps)


def score_model(
    embedder: Embedder, matcher: Matcher | None, queries: list[Sample], gallery: list[Sample]
) -> Scores:
    probes = extract(embedder, queries)
    candidates = probes if gallery is queries else extract(embedder, gallery)
    return score_ranking(similarity(matcher, probes, candidates), queries, gallery)

"""Calibrate the models that we ship: `python -m scripts.calibrate [NAME...]`.

Strangers' scores come from the people whom the bundled model holds out, and the measure of quality
from degraded copies of its training pictures. No test set is read.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache

import numpy as np
from pydantic_core import to_json

from benchmarks.research_data import training_sets
from reid_sdk.datasets import Sample
from reid_sdk.embedder import Embedder
from reid_sdk.images import Images
from reid_sdk.matching.calibration import DomainScores, fit_calibration
from reid_sdk.matching.nearest import cosine
from reid_sdk.matching.open_set import Judge
from reid_sdk.matching.quality import degraded_groups, fit_quality
from reid_sdk.model import NAMED, ModelFile
from reid_sdk.model.manifest import BUNDLED, Calibration, Manifest
from reid_sdk.model.named import MANIFESTS, manifests
from training.data.sets import Identities, read_sets
from training.engine.checkpoint import Checkpoint
from training.engine.validation import large_sets


def calibrate(
    embed: Callable[[Images], np.ndarray], training: Identities, held_out: Identities
) -> Calibration:
    domains = []
    for people in _by_set(held_out):
        samples = [sample for pictures in people for sample in _two_a_camera(pictures)]
        vectors = embed([sample.path for sample in samples])
        domains.append(DomainScores.score(cosine(vectors, vectors), samples))
    calibration = fit_calibration(domains)
    degraded = map(embed, degraded_groups(large_sets(training)))
    groups = ((vectors, vectors @ vectors.T) for vectors in degraded)
    quality = fit_quality(Judge(calibration, cosine=True), groups)
    return calibration.model_copy(update={"quality": quality})


@cache
def bundled_people() -> tuple[Identities, Identities]:
    """Those whom the bundled model trained on, and those whom it held out."""
    recipe = Checkpoint.load("default").recipe
    return read_sets(training_sets(), recipe.validation_share, recipe.validation_limit, recipe.seed)


def write_named(described: Mapping[str, Manifest]) -> None:
    lines = (f'"{name}": {to_json(one).decode()}' for name, one in sorted(described.items()))
    MANIFESTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def store(name: str, calibration: Calibration) -> None:
    update = {"calibration": calibration}
    if name == "default":
        for other, file in NAMED.items():
            ModelFile.load(other).with_manifest(**update).save(BUNDLED / file)
        Checkpoint.load("default").model_copy(update=update).save(BUNDLED / "default.pt")
    else:
        write_named(manifests() | {name: manifests()[name].model_copy(update=update)})
        manifests.cache_clear()


def _by_set(people: Identities) -> list[list[list[Sample]]]:
    pictures = [[people.samples[row] for row in rows] for rows in people.rows]
    return [
        [pictures[at] for at in np.flatnonzero(people.sets == one)]
        for one in np.unique(people.sets)
    ]


def _two_a_camera(pictures: list[Sample]) -> list[Sample]:
    views = defaultdict(list)
    for sample in pictures:
        views[sample.camera].append(sample)
    return [sample for view in views.values() for sample in dict.fromkeys([view[0], view[-1]])]


def main(names: list[str]) -> None:
    for name in names:
        with closing(Embedder(ModelFile.load(name), "cpu")) as embedder:
            store(name, calibration := calibrate(embedder.embed, *bundled_people()))
        print(name, calibration.scores, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", *manifests()])

"""Checking and timing each backend against a model's reference vectors."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import NamedTuple

from reid_sdk.backends import ON_GPU, nvidia
from reid_sdk.backends.base import UnavailableError
from reid_sdk.embedder import Embedder
from reid_sdk.errors import ReidError
from reid_sdk.evaluation.reference import LEAST_AGREEMENT, ReferenceVectors
from reid_sdk.evaluation.timing import median_seconds
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile

TIMED_CROPS, TIMED_SECONDS = 64, 0.2


class BackendCheck(NamedTuple):
    backend: str
    failed: bool  # one that lacks its hardware or package has not failed
    reason: str | None  # why it failed or did not run
    cosine: float | None = None  # the lowest, to the reference vectors
    ms: float | None = None  # for one crop
    crops_per_second: int | None = None


def check_backend(model: ModelFile, reference: ReferenceVectors, name: str) -> BackendCheck:
    crops = [draw_figure(0, size=model.manifest.size)] * TIMED_CROPS
    try:
        with closing(Embedder(model, name)) as embedder:
            cosine = reference.lowest_cosine(embedder)
            one, many = (
                median_seconds(partial(embedder.embed, crops[:count]), TIMED_SECONDS)
                for count in (1, TIMED_CROPS)
            )
    except ReidError as error:
        cause = "no NVIDIA GPU" if name in ON_GPU and not nvidia.gpus() else str(error)
        return BackendCheck(name, not isinstance(error, UnavailableError), cause)
    # bfloat16 has no more digits than INT8.
    least = LEAST_AGREEMENT["int8" if name == "cpu-bf16" else model.manifest.precision]
    reason = None if cosine >= least else f"under {least}"
    return BackendCheck(name, bool(reason), reason, cosine, 1000 * one, round(TIMED_CROPS / many))

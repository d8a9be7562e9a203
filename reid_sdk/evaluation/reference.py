"""Drawn figures and their vectors, kept in a model file so that any machine can check itself."""

from __future__ import annotations

from contextlib import closing

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from reid_sdk.embedder import Embedder
from reid_sdk.errors import ModelError, summarise
from reid_sdk.images import Size, encode_jpeg
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile

KEY = "reid_sdk.reference"
FIGURES = 9  # one more than the smallest batch of a backend
# Between two runtimes on one file. They round INT8 activations in different ways.
LEAST_AGREEMENT = {"fp32": 0.9999, "fp16": 0.999, "int8": 0.98}


class ReferenceVectors(BaseModel):
    """The pictures are kept too, so that a change in how we draw cannot make a file fail."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    pictures: list[bytes]  # JPEG
    vectors: bytes  # (N, D) little-endian float32

    @classmethod
    def measure(cls, model: ModelFile) -> ReferenceVectors:
        pictures = [encode_jpeg(draw_figure(n, n, size=Size(128, 64))) for n in range(FIGURES)]
        with closing(Embedder(model, "cpu")) as embedder:
            return cls(pictures=pictures, vectors=embedder.embed(pictures).astype("<f4").tobytes())

    @classmethod
    def read(cls, model: ModelFile) -> ReferenceVectors | None:
        if (text := model.metadata().get(KEY)) is None:
            return None
        try:
            kept = cls.model_validate_json(text)
        except ValidationError as error:
            raise ModelError(f"{model.origin}: bad reference: {summarise(error)}") from error
        if not 0 < len(kept.vectors) == 4 * len(kept.pictures) * model.manifest.dimension:
            raise ModelError(f"{model.origin}: its reference vectors are not of its size")
        return kept

    def lowest_cosine(self, embedder: Embedder) -> float:
        found = embedder.embed(self.pictures)
        return float((found * np.frombuffer(self.vectors, "<f4").reshape(found.shape)).sum(1).min())


def with_reference(model: ModelFile) -> ModelFile:
    """`model`, carrying what it gives on this machine unless it has reference vectors already."""
    if KEY in model.metadata():
        return model
    return model.with_metadata(KEY, ReferenceVectors.measure(model).model_dump_json())

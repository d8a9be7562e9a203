"""Other makers' models that have names. Each is downloaded, and wrapped on first use."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from reid_sdk.errors import ReidError
from reid_sdk.model.download import cache_folder, models_folder
from reid_sdk.model.file import ModelFile
from reid_sdk.model.manifest import BUNDLED, Manifest
from reid_sdk.model.open_model_zoo import MODELS

MANIFESTS = BUNDLED / "named.json"  # `scripts.describe_named` writes it
WRAPPING = 1  # raise it when `wrap` makes another graph, so that kept ones are made again


@cache
def manifests() -> dict[str, Manifest]:
    """Each has its space written out, so no machine or version can make another of it."""
    return TypeAdapter(dict[str, Manifest]).validate_json(MANIFESTS.read_bytes())


def load_named(name: str) -> ModelFile:
    original, manifest = MODELS[name].fetch(), manifests()[name]
    key = hashlib.sha256(f"{WRAPPING}{manifest.model_dump_json()}".encode()).hexdigest()[:12]
    folder = models_folder() if os.access(models_folder(), os.W_OK) else cache_folder()

    def place(data: bytes) -> Path:
        """Named by its checksum, since damaged weights would still load."""
        return folder / "wrapped" / f"{name}-{key}-{hashlib.sha256(data).hexdigest()[:16]}.onnx"

    for kept in (folder / "wrapped").glob(f"{name}-{key}-*.onnx"):
        with suppress(OSError):
            if place(data := kept.read_bytes()) == kept:
                return ModelFile.parse(data, name)

    from reid_sdk.model.presets import PRESETS
    from reid_sdk.model.wrap import wrap

    model = ModelFile.assemble(wrap(original, "intel", PRESETS["intel"])[0].graph(), manifest, name)
    with suppress(ReidError):  # with nowhere to keep it, each start wraps it again
        model.save(place(model.data))
    return model

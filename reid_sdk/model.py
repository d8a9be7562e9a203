"""The model file: one ONNX file that carries its own manifest."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from pydantic import ValidationError

from reid_sdk.errors import ModelError, summarise
from reid_sdk.files import replacing
from reid_sdk.manifest import BUNDLED, FORMAT, METADATA_KEY, Manifest

NAMED = {"default": "default-int8.onnx", "default-fp16": "default-fp16.onnx"}


@dataclass(frozen=True)
class ModelFile:
    data: bytes = field(repr=False)
    manifest: Manifest
    origin: str  # for messages

    def __str__(self) -> str:
        return f"{self.manifest.name} (space {self.manifest.space}, from {self.origin})"

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> ModelFile:
        """Read a bundled model by name, or a file."""
        path = BUNDLED / NAMED[model] if isinstance(model, str) and model in NAMED else Path(model)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise ModelError(
                f"{model}: {error.strerror}; give an ONNX file or one of {', '.join(NAMED)}"
            ) from error
        return cls.parse(data, os.fspath(model))

    @classmethod
    def parse(cls, data: bytes, origin: str) -> ModelFile:
        if data.startswith(b"PK"):
            raise ModelError(
                f"{origin}: a checkpoint; convert it with python -m export.onnx --ckpt"
            )
        try:
            graph = onnx.load_model_from_string(data)
            onnx.checker.check_model(data)
            metadata = {entry.key: entry.value for entry in graph.metadata_props}
            if METADATA_KEY not in metadata:
                raise ModelError(f"{origin}: an ONNX file with no reid-sdk manifest")
            values = json.loads(metadata[METADATA_KEY])
            if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
                raise ModelError(
                    f"{origin}: model format {values['format']} needs a newer reid-sdk"
                )
            manifest = Manifest.model_validate(values)
        except ValidationError as error:
            raise ModelError(f"{origin}: bad manifest: {summarise(error)}") from error
        except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
            reason = " ".join(str(error).split())
            raise ModelError(f"{origin}: cut off, or not a valid ONNX file: {reason}") from error
        if _dimensions(graph.graph.input[0]) != [3, *manifest.size] or _dimensions(
            graph.graph.output[0]
        ) != [manifest.dimension]:
            raise ModelError(f"{origin}: its input or output does not have the manifest's shape")
        return cls(data, manifest, origin)

    @classmethod
    def assemble(cls, graph: onnx.ModelProto, manifest: Manifest, origin: str) -> ModelFile:
        """Put `manifest` into `graph`, in place of any metadata that it had."""
        onnx.helper.set_model_props(graph, {METADATA_KEY: manifest.model_dump_json()})
        return cls.parse(graph.SerializeToString(), origin)

    def with_manifest(self, **changes: object) -> ModelFile:
        """The same network, with some fields of its manifest replaced."""
        return self.assemble(self.graph(), self.manifest.model_copy(update=changes), self.origin)

    def graph(self) -> onnx.ModelProto:
        return onnx.load_model_from_string(self.data)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self.data)


def _dimensions(value: onnx.ValueInfoProto) -> list[int]:
    """A tensor's shape without its batch."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim[1:]]

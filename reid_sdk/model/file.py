"""The model file: one ONNX file that carries its own manifest."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.message import DecodeError
from pydantic import TypeAdapter, ValidationError

from reid_sdk.errors import ModelError, one_line, summarise
from reid_sdk.io.files import replacing
from reid_sdk.model.download import DownloadError, hub_file
from reid_sdk.model.manifest import BUNDLED, FORMAT, METADATA_KEY, Calibration, Manifest
from reid_sdk.model.onnx_schema import GraphProto, ModelProto, TensorProto, ValueInfoProto
from reid_sdk.model.open_model_zoo import MODELS

NAMED = {"default": "default-int8.onnx", "default-fp16": "default-fp16.onnx"}
RELEASED = BUNDLED / "released.json"
HUB = "hf://"  # without it, a mistyped path could fetch a stranger's weights
USUAL_NAME = "model.onnx"
LARGEST = 2**31 - 1  # bytes, which is protobuf's limit


@dataclass(frozen=True)
class ModelFile:
    data: bytes = field(repr=False)
    manifest: Manifest
    origin: str  # for messages

    def __str__(self) -> str:
        return f"{self.manifest.name} (space {self.manifest.space}, from {self.origin})"

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> ModelFile:
        """Read a model by name, a file, a folder's model, or hf://OWNER/NAME."""
        if isinstance(model, str) and model in MODELS:
            from reid_sdk.model.named import load_named

            return load_named(model)
        try:
            path = _locate(model)
            if path.stat().st_size > LARGEST:
                raise ModelError(f"{model}: over 2 GB, which no ONNX file is")
            data = path.read_bytes()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise ModelError(
                f"{model}: {reason}; give an ONNX file, its folder, {HUB}OWNER/NAME "
                f"or one of {', '.join([*NAMED, *MODELS])}"
            ) from error
        return cls.parse(data, os.fspath(model))

    @classmethod
    def parse(cls, data: bytes, origin: str) -> ModelFile:
        if data.startswith(b"PK"):
            raise ModelError(
                f"{origin}: a checkpoint; convert it with python -m export.onnx --ckpt"
            )
        if data.startswith(b"<?xml"):
            raise ModelError(f"{origin}: an OpenVINO model; wrap it with reid import")
        if data.startswith(b"version https://git-lfs"):
            raise ModelError(f"{origin}: a Git LFS pointer; fetch the file with git lfs pull")
        try:
            graph = ModelProto.FromString(data)
            metadata = {entry.key: entry.value for entry in graph.metadata_props}
            _check_wiring(graph.graph, origin)
            if METADATA_KEY not in metadata:
                raise ModelError(
                    f"{origin}: an ONNX file with no reid-sdk manifest; wrap it with reid import"
                )
            values = json.loads(metadata[METADATA_KEY])
            if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
                raise ModelError(
                    f"{origin}: model format {values['format']} needs a newer reid-sdk"
                )
            manifest = Manifest.model_validate(values)
        except ValidationError as error:
            raise ModelError(f"{origin}: bad manifest: {summarise(error)}") from error
        except (DecodeError, ValueError) as error:
            reason = one_line(error)
            raise ModelError(f"{origin}: cut off, or not a valid ONNX file: {reason}") from error
        _check_shapes(graph.graph, manifest, origin)
        if "leads" in (values.get("calibration") or ()):
            manifest = _with_current_calibration(manifest)
        return cls(data, manifest, origin)

    @classmethod
    def assemble(cls, graph: ModelProto, manifest: Manifest, origin: str) -> ModelFile:
        """Put `manifest` into `graph`, in place of any metadata that it had."""
        _set_metadata(graph, {METADATA_KEY: manifest.model_dump_json()})
        return cls.parse(graph.SerializeToString(), origin)

    def with_manifest(self, **changes: object) -> ModelFile:
        """The same network, with some fields of its manifest replaced."""
        manifest = self.manifest.model_copy(update=changes)
        return self.with_metadata(METADATA_KEY, manifest.model_dump_json())

    def with_metadata(self, key: str, value: str) -> ModelFile:
        graph = self.graph()
        _set_metadata(graph, self.metadata() | {key: value})
        return self.parse(graph.SerializeToString(), self.origin)

    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.graph().metadata_props}

    def graph(self) -> ModelProto:
        return ModelProto.FromString(self.data)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self.data)


def check_destination(out: Path) -> None:
    """So that a slip cannot replace a checkpoint, a gallery or a model's external weights."""
    if out.suffix.lower() != ".onnx":
        raise ModelError(f"{out}: --out names a model, and must end in .onnx")


def dimensions(value: ValueInfoProto) -> list[int]:
    """A tensor's shape, with 0 for an axis that varies."""
    return [max(axis.dim_value, 0) for axis in value.type.tensor_type.shape.dim]


def released_calibrations() -> dict[str, Calibration]:
    """Of the weights that earlier releases bundled, by their space."""
    return TypeAdapter(dict[str, Calibration]).validate_json(RELEASED.read_bytes())


def _with_current_calibration(manifest: Manifest) -> Manifest:
    """An earlier copy of a model of ours, unless it was calibrated on its user's cameras."""
    from reid_sdk.model.named import manifests

    if not (manifest.calibration and manifest.calibration.drift):
        return manifest
    current = {named.space: named.calibration for named in manifests().values()}
    current |= released_calibrations()
    if manifest.space in current:
        return manifest.model_copy(update={"calibration": current[manifest.space]})
    return manifest


def _locate(model: str | os.PathLike[str]) -> Path:
    if isinstance(model, str) and model in NAMED:
        return BUNDLED / NAMED[model]
    if isinstance(model, str) and model.startswith(HUB):
        return _download(model)
    path = Path(model)
    if not path.is_dir():
        return path
    files = [file.name for file in sorted(path.iterdir()) if file.suffix.lower() == ".onnx"]
    files = [USUAL_NAME] if USUAL_NAME in files else [f for f in files if not f.startswith(".")]
    if len(files) != 1:
        found = f"{', '.join(files)}; name one" if files else "no ONNX file"
        raise ModelError(f"{model}: this folder holds {found}")
    return path / files[0]


def _download(address: str) -> Path:
    parts = re.fullmatch(rf"{HUB}([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.+))?", address)
    if not parts:
        raise ModelError(f"{address}: expected {HUB}OWNER/NAME[@REVISION][/FILE]")
    try:
        return hub_file(parts[1], parts[3] or USUAL_NAME, parts[2], newest=True)
    except DownloadError as error:
        raise DownloadError(f"{address}: {error}") from error


def _set_metadata(graph: ModelProto, values: dict[str, str]) -> None:
    graph.ClearField("metadata_props")
    for key, value in values.items():
        graph.metadata_props.add(key=key, value=value)


def _check_wiring(graph: GraphProto, origin: str) -> None:
    """The runtimes check the rest when they load it."""
    if not graph.node:
        raise ModelError(f"{origin}: empty, cut off, or not a valid ONNX file")
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in graph.initializer):
        raise ModelError(f"{origin}: its weights are in other files; wrap it with reid import")
    known = {"", *(value.name for value in graph.input), *(t.name for t in graph.initializer)}
    known.update(name for node in graph.node for name in node.output)
    if absent := [name for node in graph.node for name in node.input if name not in known]:
        raise ModelError(f"{origin}: damaged: it uses {absent[0]!r}, which it does not hold")


def _check_shapes(graph: GraphProto, manifest: Manifest, origin: str) -> None:
    wanted = [[0, 3, *manifest.size], [0, manifest.dimension]]
    wanted += [[0, *manifest.matcher.shape]] if manifest.matcher else []
    tensors = [*graph.input, *graph.output]
    found = [dimensions(tensor) for tensor in tensors]
    if found != wanted:
        raise ModelError(
            f"{origin}: its input and outputs have the shapes {found}, "
            f"and its manifest says {wanted}, where 0 is the batch"
        )
    if any(tensor.type.tensor_type.elem_type != TensorProto.FLOAT for tensor in tensors):
        raise ModelError(f"{origin}: its input and outputs must be float32")

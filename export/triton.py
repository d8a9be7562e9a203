"""A model repository for Triton Inference Server: `python -m export.triton --model F --out DIR`."""

from __future__ import annotations

import re
from typing import Annotated, Literal

import onnx
import typer

from export import options, source
from export.bundle import write_bundle
from export.tensorrt import build_engine
from reid_sdk.cli.run import run_command
from reid_sdk.errors import ReidError
from reid_sdk.model import ModelFile, dimensions

Runtime = Literal["onnxruntime", "tensorrt"]

QUEUE_MICROSECONDS = 1000  # how long a request waits for others to share its batch


def config(model: ModelFile, name: str, backend: Runtime, batch: int) -> str:
    """config.pbtxt. With no instance group, Triton runs one on each GPU, or else on the CPU."""
    graph = model.graph().graph
    lines = [
        "# Input: RGB in 0-1, stretched to its size. First output: unit-length embeddings.",
        f'name: "{name}"',
        f'backend: "{backend}"',
        f"max_batch_size: {batch}",
        *(_tensor("input", tensor) for tensor in graph.input),
        *(_tensor("output", tensor) for tensor in graph.output),
        f"dynamic_batching {{ max_queue_delay_microseconds: {QUEUE_MICROSECONDS} }}",
        f'parameters {{ key: "space" value {{ string_value: {_quoted(model.manifest.space)} }} }}',
    ]
    return "\n".join(lines) + "\n"


def _tensor(kind: str, tensor: onnx.ValueInfoProto) -> str:
    shape = dimensions(tensor)[1:]
    return f"{kind} {{ name: {_quoted(tensor.name)} data_type: TYPE_FP32 dims: {shape} }}"


def _quoted(text: str) -> str:
    from google.protobuf.text_encoding import CEscape

    return f'"{CEscape(text, as_utf8=True)}"'


def command(
    out: options.FolderOption,
    model: options.ModelOption = None,
    ckpt: options.CheckpointOption = None,
    precision: options.PrecisionOption = None,
    calibrate: options.CalibrateOption = None,
    backend: Annotated[Runtime, typer.Option(help="tensorrt builds here.")] = "onnxruntime",
    name: Annotated[str, typer.Option(help="What clients call the model.")] = "reid",
    batch: options.BatchOption = 64,
    force: options.ForceOption = False,
) -> None:
    """Write OUT/NAME/config.pbtxt, with dynamic batching, and the model as its version 1."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise ReidError(f"--name {name!r}: use letters, digits, '.', '_' and '-'")
    chosen = source.load_source(model, ckpt, precision, calibrate)
    if backend == "tensorrt":
        files = {out / name / "1" / "model.plan": build_engine(chosen, batch)}
    else:
        files = {out / name / "1" / "model.onnx": chosen.data}
    files[out / name / "config.pbtxt"] = config(chosen, name, backend, batch).encode()
    write_bundle(files, force=force)


if __name__ == "__main__":
    run_command(command)

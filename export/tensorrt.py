"""A TensorRT engine for this machine: `python -m export.tensorrt --model F --out DIR`."""

from __future__ import annotations

from export import options, source
from export.bundle import write_bundle
from reid_sdk.backends import nvidia
from reid_sdk.backends.engines import Profile, load_tensorrt
from reid_sdk.cli.run import run_command
from reid_sdk.model import ModelFile


def build_engine(model: ModelFile, batch: int) -> bytes:
    """An engine with the model file's own input and outputs, for 1 to `batch` crops."""
    return load_tensorrt().build(model.data, [Profile(batch, batch)], model.origin)


def command(
    out: options.FolderOption,
    model: options.ModelOption = None,
    ckpt: options.CheckpointOption = None,
    precision: options.PrecisionOption = None,
    calibrate: options.CalibrateOption = None,
    batch: options.BatchOption = 32,
) -> None:
    """Build an engine for your own TensorRT code. reid-sdk builds and keeps its own."""
    chosen = source.load_source(model, ckpt, precision, calibrate)
    name = f"{source.plain_name(chosen)}-{chosen.manifest.precision}.engine"
    write_bundle({out / name: build_engine(chosen, batch)}, force=True)
    gpu = f" on {nvidia.gpus()[0]}" if nvidia.gpus() else ""
    print(f"It takes 1 to {batch} crops, and loads only in {load_tensorrt().version}{gpu}.")


if __name__ == "__main__":
    run_command(command)

"""The features that make a model."""

from __future__ import annotations

from pathlib import Path

from benchmarks.interfaces.inputs import Inputs
from benchmarks.interfaces.timing import Times, command, once
from benchmarks.peers import FASTEST, FILES
from benchmarks.research_data import DATA
from export.onnx import export_checkpoint
from training import adaptation, pipeline
from training.engine.recipe import load_recipe


def train(inputs: Inputs, size: int) -> Times:
    data, changes = inputs.labelled(size), ["start=default", "epochs=1"]
    options = (word for change in changes for word in ("--set", change))
    return Times(
        once(pipeline.train, load_recipe("default", changes), [data], inputs.new("")),
        command("train", "default", "--data", data, "--out", inputs.new(""), *options),
    )


def adapt(inputs: Inputs, size: int) -> Times:
    footage = inputs.folder(size, by_camera=True)
    return Times(
        once(adaptation.adapt, footage, inputs.new(""), overrides=["epochs=1"]),
        command("adapt", footage, "--out", inputs.new(".onnx"), "--set", "epochs=1"),
    )


def export(inputs: Inputs, size: int) -> Times:
    crops = inputs.folder(size)
    options = "--ckpt", "default", *_int8(inputs, crops)
    export_checkpoint("default", "warm")  # a running program has loaded the exporter
    return Times(
        once(export_checkpoint, "default", "model", "int8", crops),
        command(*options, module="export.onnx"),
    )


def import_(inputs: Inputs, size: int) -> Times:
    peer = DATA / "peers" / FILES[FASTEST[0]], "--preset", "torchreid"
    return Times(command=command("import", *peer, *_int8(inputs, inputs.folder(size))))


def _int8(inputs: Inputs, crops: Path) -> tuple[object, ...]:
    return "--precision", "int8", "--calibrate", crops, "--out", inputs.new(".onnx")

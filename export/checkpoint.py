"""Reads a checkpoint into an ONNX graph. The only part of exporting that needs torch."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from export.parity import Reference
from reid_sdk.errors import ModelError
from reid_sdk.images import Size, to_model_input
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Manifest
from training.engine.checkpoint import Checkpoint, UnknownCheckpointError

OPSET = 18


def read_checkpoint(path: str | Path, name: str) -> tuple[ModelFile, Reference]:
    return trace(Checkpoint.load(path), name, str(path))


def import_osnet(path: Path, size: Size | None, advice: str) -> tuple[ModelFile, Reference]:
    """`advice` is for a checkpoint of any other network."""
    try:
        checkpoint = Checkpoint.load(path)
    except UnknownCheckpointError as error:
        raise ModelError(f"{error}. {advice}") from error
    recipe = checkpoint.recipe
    if recipe.network.kind != "osnet" or checkpoint.epoch:
        raise ModelError(f"{path} is a reid-sdk checkpoint: use python -m export.onnx --ckpt")
    if size:
        network = dict(recipe.network) | size._asdict()
        recipe = recipe.checked(dict(recipe) | {"network": network}, "for --size")
    return trace(checkpoint.model_copy(update={"recipe": recipe}), path.stem, str(path))


def trace(checkpoint: Checkpoint, name: str, origin: str) -> tuple[ModelFile, Reference]:
    """Return the model in FP32, and the network itself as torch runs it."""
    if broken := [key for key, value in checkpoint.weights.items() if not value.isfinite().all()]:
        raise ModelError(f"{origin}: {broken[0]} holds NaN or infinity")
    network, settings = checkpoint.network(), checkpoint.recipe.network
    matcher = getattr(network, "matcher", None)
    manifest = Manifest(
        name=name,
        method=checkpoint.recipe.method.kind,
        height=settings.size.height,
        width=settings.size.width,
        dimension=settings.dimension,
        precision="fp32",
        space=checkpoint.space(),
        provenance=checkpoint.provenance,
        calibration=checkpoint.calibration,
        matcher=matcher.fold() if matcher else None,
    )

    @torch.no_grad()
    def reference(crops: np.ndarray) -> list[np.ndarray]:
        outputs = network(torch.from_numpy(to_model_input(crops)))
        return [output.numpy() for output in (outputs if matcher else [outputs])]

    names = ["embeddings", "maps"] if matcher else ["embeddings"]
    graph = _to_onnx(network, torch.zeros(2, 3, *settings.size), names)
    return ModelFile.assemble(graph, manifest, origin), reference


def _to_onnx(
    network: torch.nn.Module, example: torch.Tensor, outputs: list[str]
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists torchvision's missing ops
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about torch's own internals
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["images"],
            output_names=outputs,
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # torch notes each node's stack trace, which would publish paths on the exporting machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model

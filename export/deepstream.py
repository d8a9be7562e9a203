"""A config for DeepStream's nvtracker: `python -m export.deepstream --model F --out DIR`."""

from __future__ import annotations

import hashlib
import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from export import options, source
from export.bundle import write_bundle
from reid_sdk.cli.run import run_command
from reid_sdk.evaluation.reference import with_reference
from reid_sdk.model import ModelFile

log = logging.getLogger("export.deepstream")  # under -m, __name__ is "__main__"

CONFIG = "config_tracker_reid.yml"
HEADER = """# For nvtracker's ll-config-file. For NvDCF, copy the ReID section into its config,
# set reidType: 2 there, and set enableReAssoc: 1 under TrajectoryManagement."""
NETWORK_MODES = {"fp32": 0, "fp16": 1, "int8": 2}

type Section = dict[str, object]

# A starting point for NvDeepSORT. Only the ReID section depends on the model.
TRACKER: dict[str, Section] = {
    "BaseConfig": {"minDetectorConfidence": 0.1},
    "TargetManagement": {
        "maxTargetsPerStream": 150,
        "minIouDiff4NewTarget": 0.7,
        "minTrackerConfidence": 0.2,
        "probationAge": 3,
        "maxShadowTrackingAge": 60,
        "earlyTerminationAge": 1,
    },
    "TrajectoryManagement": {"useUniqueID": 0},
    "DataAssociator": {
        "dataAssociatorType": 0,
        "associationMatcherType": 1,  # cascaded
        "checkClassMatch": 1,
        "thresholdMahalanobis": 9.5,  # 95% of chi-squared with four degrees of freedom
        "minMatchingScore4Overall": 0.2,
        "minMatchingScore4SizeSimilarity": 0.3,
        "minMatchingScore4Iou": 0.1,
        "minMatchingScore4ReidSimilarity": 0.5,
        "matchingScoreWeight4SizeSimilarity": 0.2,
        "matchingScoreWeight4Iou": 0.3,
        "matchingScoreWeight4ReidSimilarity": 0.5,
        "tentativeDetectorConfidence": 0.3,
        "minMatchingScore4TentativeIou": 0.3,
    },
    "StateEstimator": {
        "stateEstimatorType": 2,
        "noiseWeightVar4Loc": 1 / 20,
        "noiseWeightVar4Vel": 1 / 160,
        "useAspectRatio": 1,
    },
}


def reid_section(model: ModelFile, path: Path, batch: int) -> Section:
    """nvtracker feeds netScaleFactor * (pixel - offsets). The rest is inside the model."""
    manifest = model.manifest
    return {
        "reidType": 1,
        "batchSize": batch,
        "workspaceSize": 1000,
        "reidFeatureSize": manifest.dimension,
        "reidHistorySize": 100,
        "inferDims": [3, *manifest.size],
        "networkMode": NETWORK_MODES[manifest.precision],
        "inputOrder": 0,  # NCHW
        "colorFormat": 0,  # RGB
        "offsets": [0.0, 0.0, 0.0],
        "netScaleFactor": 1 / 255,
        "keepAspc": 0,  # models are trained on stretched crops
        "addFeatureNormalization": 0,
        "outputReidTensor": 1,
        "onnxFile": str(path),
        "modelEngineFile": f"{path}_b{batch}_gpu0_{manifest.precision}.engine",
    }


def embeddings_only(model: ModelFile) -> ModelFile:
    """nvtracker takes a network with one output."""
    if not model.manifest.matcher:
        return model
    log.warning("nvtracker compares embeddings only, so QAConv's matcher is left out.")
    graph = model.graph()
    del graph.graph.output[1:]
    # Another space, or the full model's gallery would take entries that have no feature map.
    changes = {"matcher": None, "calibration": None, "space": f"{model.manifest.space}-pooled"}
    manifest = model.manifest.model_copy(update=changes)
    return with_reference(ModelFile.assemble(graph, manifest, model.origin))


def to_yaml(sections: dict[str, Section]) -> str:
    """Each value is written as JSON, which YAML includes."""
    lines = [HEADER]
    for title, values in sections.items():
        lines += ["", f"{title}:"]
        lines += [f"  {key}: {json.dumps(v, ensure_ascii=False)}" for key, v in values.items()]
    return "\n".join(lines) + "\n"


def command(
    out: options.FolderOption,
    model: options.ModelOption = None,
    ckpt: options.CheckpointOption = None,
    precision: options.PrecisionOption = None,
    calibrate: options.CalibrateOption = None,
    batch: options.BatchOption = 100,
    mounted_at: Annotated[
        Path | None, typer.Option(help="Where DeepStream will see OUT, if in a container.")
    ] = None,
    force: options.ForceOption = False,
) -> None:
    """Write the model and an NvDeepSORT config that feeds it correctly."""
    if model in (None, "default") and not ckpt:
        precision = precision or "fp16"  # nvtracker's own INT8 mode is made for calibration tables
    chosen = embeddings_only(source.load_source(model, ckpt, precision, calibrate))
    # nvtracker reuses any engine of the model's name, so other weights must get another name.
    name = f"{source.plain_name(chosen)}-{hashlib.sha256(chosen.data).hexdigest()[:8]}.onnx"
    section = reid_section(chosen, (mounted_at or out).absolute() / name, batch)
    config = to_yaml(TRACKER | {"ReID": section}).encode()
    write_bundle({out / name: chosen.data, out / CONFIG: config}, force=force)


if __name__ == "__main__":
    run_command(command)

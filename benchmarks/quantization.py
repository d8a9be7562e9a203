"""Our INT8 rounding against stock quantizers: `python -m benchmarks.quantization [MODEL.onnx]`.

MODEL is an FP32 model file, by default the bundled weights. NNCF takes part if it is installed.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx

from benchmarks.accuracy import score_split
from benchmarks.report import arguments, hardware, publish, table
from benchmarks.research_data import training_sets
from export.quantization import calibration_crops, convert_precision, int8
from export.source import load_source
from reid_sdk.embedder import Embedder
from reid_sdk.images import load_crops, to_model_input
from reid_sdk.matching.nearest import cosine, unit
from reid_sdk.model import ModelFile
from training.data.sets import read_sets
from training.engine import validation
from training.engine.recipe import load_recipe

ROUNDS, TIMED = 15, 128


def variants(model: ModelFile, crops: np.ndarray) -> Iterator[tuple[str, ModelFile]]:
    yield "FP32", model
    yield "Ours", convert_precision(model, "int8", crops)
    with patch.object(int8, "compensate_rounding"):
        yield "ONNX Runtime's rounding", convert_precision(model, "int8", crops)
    if find_spec("nncf"):
        with patch("export.quantization.to_int8", _nncf):
            yield "NNCF", convert_precision(model, "int8", crops)


def _nncf(graph: onnx.ModelProto, crops: np.ndarray) -> onnx.ModelProto:
    """With its bias correction, and with 7-bit weights as ours has, which AVX2 needs."""
    os.environ["NNCF_CI"] = "1"  # turns its telemetry off
    import nncf

    data = nncf.Dataset(list(crops), lambda crop: {"images": to_model_input(crop[None])})
    fix = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
    return nncf.quantize(graph, data, subset_size=len(crops), advanced_parameters=fix)


def _embed(embedder: Embedder, paths: list[Path]) -> np.ndarray:
    return unit(embedder.embed(paths))  # NNCF quantizes the normalisation too


def main() -> None:
    name = next(iter(arguments()), None)
    model, recipe = load_source(name, None, "fp32", None), load_recipe("deepen")
    people, held_out = read_sets(
        training_sets(), recipe.validation_share, recipe.validation_limit, recipe.seed
    )
    crops = calibration_crops([sample.path for sample in people.samples], model.manifest.size)
    pictures = load_crops([sample.path for sample in held_out.samples], model.manifest.size)
    with ExitStack() as stack:
        embedders = {
            name: stack.enter_context(closing(Embedder(variant, "cpu")))
            for name, variant in variants(model, crops)
        }
        seconds = dict.fromkeys(embedders, np.inf)
        for name, embedder in [*embedders.items()] * ROUNDS:
            began = time.process_time()
            embedder.embed(crops[:TIMED])
            seconds[name] = min(seconds[name], time.process_time() - began)
        vectors, rows = {name: unit(each.embed(pictures)) for name, each in embedders.items()}, []
        for name, own in vectors.items():
            scores = {"Validation mAP": validation.score(cosine(own, own), held_out)}
            for split, title in (("ward", "WARD mAP"), ("viper", "VIPeR mAP")):
                scores[title] = score_split(partial(_embed, embedders[name]), split)
            rows.append(
                {
                    "Quantizer": name,
                    "Cosine to FP32": f"{(own * vectors['FP32']).sum(1).mean():.4f}",
                }
                | {title: f"{score.mean_ap:.1f}" for title, score in scores.items()}
                | {"CPU ms a crop": f"{1000 * seconds[name] / TIMED:.2f}"}
            )
    publish("quantization", f"{table(rows)}\n\nOn {hardware()}.")


if __name__ == "__main__":
    main()

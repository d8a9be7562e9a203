"""The files that `reid adapt` leaves, and what it says of them."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from export.checkpoint import trace
from export.parity import check_parity
from export.quantization import calibration_crops, convert_precision
from reid_sdk.cli.run import printable
from reid_sdk.datasets import Sample, single_camera
from reid_sdk.errors import ModelError, ReidError
from reid_sdk.images import decode
from reid_sdk.model import ModelFile, check_destination
from reid_sdk.visualize.sheets import COLUMNS, Tile, write_sheet
from training.adaptation.result import Adaptation
from training.adaptation.validator import Validator
from training.engine.checkpoint import Checkpoint

SHOWN = 12  # clusters


class Outputs:
    """A checkpoint gives an INT8 model, an FP32 one and itself. A model file gives one model."""

    def __init__(self, out: Path, start: str, original: Checkpoint | ModelFile | None) -> None:
        check_destination(out)
        self._start, self._original = start, original
        endings = [] if isinstance(original, ModelFile) else ["-fp32.onnx", ".pt"]
        self._paths = [out, *(out.with_name(out.stem + ending) for ending in endings)]
        for path in self._paths:
            if path.exists():  # it may be all that there is of an earlier run
                raise ModelError(f"{path} exists: remove it, or give another --out")

    def baseline(self) -> ModelFile:
        """With no trained start, the bundled model still shows that --val can be scored."""
        if isinstance(self._original, Checkpoint) and self._start != "default":
            return trace(self._original, "start", self._start)[0]
        if isinstance(self._original, ModelFile):
            return self._original
        return ModelFile.load("default")

    def write(self, result: Adaptation, validator: Validator | None) -> Iterator[str]:
        """Yield the report's lines."""
        clusters, changes, written = result.clusters(), dict[str, object](), [*self._paths]
        pictures = [sample.path for sample in [*chain(*clusters)] or result.samples]
        shared = sum(not single_camera(own) for own in clusters)
        groups = f"in {len(clusters)} groups, {shared} of them on several cameras"
        yield f"Learnt from {len(pictures)} pictures {groups if clusters else 'and the teacher'}."
        try:
            if clusters:
                written.append(written[0].with_name(f"{written[0].stem}-clusters.png"))
                _draw(clusters, written[-1])
            models = self._export(result.adapted, pictures)
            if validator:
                on_val, calibration = validator(models[0], compare=result.original is not None)
                result = replace(result, comparisons=[*result.comparisons, on_val])
                scores = {"scores": {"validation": on_val.after}}
                changes["provenance"] = models[0].manifest.provenance.model_copy(update=scores)
                changes |= {"calibration": calibration} if calibration else {}
        except ReidError as error:
            if isinstance(result.adapted, ModelFile):
                raise
            result.adapted.shareable().save(self._paths[-1])
            raise ReidError(f"{error}; the trained weights are in {self._paths[-1]}") from error
        if result.worse:
            models, changes = self._export(result.kept, pictures), {}
            models[0] = ModelFile.load("default") if self._start == "default" else models[0]
        if isinstance(result.kept, Checkpoint):
            result.kept.shareable().model_copy(update=changes).save(self._paths[-1])
        for model, path in zip(models, self._paths, strict=False):
            model.with_manifest(**changes).save(path)

        yield from map(str, result.comparisons)
        if result.worse:
            yield "The files hold the original model."
        elif not validator:
            yield "Unverified: give --val labelled crops to learn whether it is better."
        if validator and (seen := validator.among(pictures)):
            yield f"It trained on {len(seen)} of the pictures of --val, which flatters that score."
        if "calibration" in changes:
            yield "`identify` is calibrated on the people of --val."
        elif not models[0].manifest.calibration:
            yield "Before `identify`, run reid calibrate on footage or labelled crops."
        if not result.worse:
            yield "To move a gallery to this model, run reid gallery reembed."
        yield printable(f"Wrote {', '.join(map(str, written))}.")

    def _export(self, weights: Checkpoint | ModelFile, pictures: list[Path]) -> list[ModelFile]:
        if isinstance(weights, ModelFile):
            return [weights.with_manifest(name=self._paths[0].stem)]
        source, reference = trace(weights, self._paths[0].stem, str(self._paths[-1]))
        crops = calibration_crops(pictures, source.manifest.size)
        models = [convert_precision(source, each, crops) for each in ("int8", "fp32")]
        for model in models:
            check_parity(model, reference, crops)
        return models


def _draw(clusters: list[list[Sample]], path: Path) -> None:
    """Groups across cameras come first, since they teach most and are likeliest to be wrong."""
    rows, shuffled = [], random.Random(0).sample(clusters, len(clusters))
    for cluster in sorted(shuffled, key=single_camera)[:SHOWN]:
        own = sorted(cluster, key=lambda sample: sample.camera or "")
        shown = np.linspace(0, len(own) - 1, min(COLUMNS, len(own))).astype(int)
        rows.append([Tile(decode(own[at].path), [own[at].camera or ""]) for at in shown])
    write_sheet(rows, path, "Each row was taken for one person")

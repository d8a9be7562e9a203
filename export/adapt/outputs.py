"""The files that `reid adapt` leaves, and what it says of them."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import replace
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
from reid_sdk.sheets import COLUMNS, Tile, write_sheet
from training.adaptation.result import Adaptation
from training.adaptation.validator import Validator
from training.engine.checkpoint import Checkpoint

SHOWN = 12  # clusters


class Outputs:
    def __init__(self, out: Path, start: str) -> None:
        check_destination(out)
        self.int8, self.start = out, start
        self.fp32, self.checkpoint, self.sheet = (
            out.with_name(out.stem + ending) for ending in ("-fp32.onnx", ".pt", "-clusters.png")
        )
        for path in (self.int8, self.fp32, self.checkpoint):
            if path.exists():  # it may be all that there is of an earlier run
                raise ModelError(f"{path} exists: remove it, or give another --out")

    def write(self, result: Adaptation, validator: Validator | None) -> Iterator[str]:
        """Yield the report's lines."""
        clusters, changes = result.clusters(), dict[str, object]()
        pictures = [sample.path for cluster in clusters for sample in cluster]
        yield (
            f"Learnt from {len(pictures)} pictures in {len(clusters)} groups, "
            f"{sum(not single_camera(own) for own in clusters)} of them on several cameras."
        )
        try:
            _draw(clusters, self.sheet)
            fp32, int8 = self._export(result.adapted, pictures)
            if validator:
                on_val, calibration = validator(int8, compare=result.original is not None)
                result = replace(result, comparisons=[*result.comparisons, on_val])
                scores = {"scores": {"validation": on_val.after}}
                changes["provenance"] = int8.manifest.provenance.model_copy(update=scores)
                changes |= {"calibration": calibration} if calibration else {}
        except ReidError as error:
            result.adapted.shareable().save(self.checkpoint)
            raise ReidError(f"{error}; the trained weights are in {self.checkpoint}") from error
        if result.worse:
            (fp32, int8), changes = self._export(result.kept, pictures), {}
            int8 = ModelFile.load("default") if self.start == "default" else int8
        result.kept.shareable().model_copy(update=changes).save(self.checkpoint)
        fp32.with_manifest(**changes).save(self.fp32)
        int8.with_manifest(**changes).save(self.int8)

        yield from map(str, result.comparisons)
        if result.worse:
            yield "The files hold the original model."
        elif not validator:
            yield "Unverified: give --val labelled crops to learn whether it is better."
        if validator and (seen := validator.among(pictures)):
            yield f"It trained on {len(seen)} of the pictures of --val, which flatters that score."
        if "calibration" in changes:
            yield "`identify` is calibrated on the people of --val."
        elif not int8.manifest.calibration:
            yield "Before `identify` or tracking, run reid calibrate on labelled crops."
        if not result.worse:
            yield "To move a gallery to this model, run reid gallery reembed."
        yield printable(f"Wrote {self.int8}, {self.fp32}, {self.checkpoint} and {self.sheet}.")

    def _export(self, checkpoint: Checkpoint, pictures: list[Path]) -> list[ModelFile]:
        traced = trace(checkpoint, self.int8.stem, str(self.checkpoint))
        crops = calibration_crops(pictures, traced.model.manifest.size)
        models = [convert_precision(traced.model, each, crops) for each in ("fp32", "int8")]
        for model in models:
            check_parity(model, traced.reference, crops)
        return models


def _draw(clusters: list[list[Sample]], path: Path) -> None:
    """Groups across cameras come first, since they teach most and are likeliest to be wrong."""
    rows, shuffled = [], random.Random(0).sample(clusters, len(clusters))
    for cluster in sorted(shuffled, key=single_camera)[:SHOWN]:
        own = sorted(cluster, key=lambda sample: sample.camera or "")
        shown = np.linspace(0, len(own) - 1, min(COLUMNS, len(own))).astype(int)
        rows.append([Tile(decode(own[at].path), [own[at].camera or ""]) for at in shown])
    write_sheet(rows, path, "Each row was taken for one person")

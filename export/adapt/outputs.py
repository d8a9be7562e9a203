"""The files that `reid adapt` leaves, and what it says of them."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from export.adapt.verdict import Judge
from export.checkpoint import copy_checkpoint, read_checkpoint
from export.parity import check_parity
from export.precision import calibration_crops, lower
from export.source import load_source
from reid_sdk.cli.run import printable
from reid_sdk.datasets import Sample, single_camera
from reid_sdk.errors import ModelError, ReidError
from reid_sdk.images import decode
from reid_sdk.model import ModelFile, check_destination
from reid_sdk.sheets import COLUMNS, Tile, write_sheet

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

    def write(self, best: Path, judge: Judge) -> Iterator[str]:
        """Yield the report's lines."""
        listing = json.loads(best.with_name("clusters.json").read_bytes())
        clusters = [[Sample(Path(path), None, camera) for path, camera in own] for own in listing]
        yield _describe(clusters)
        pictures = [sample.path for cluster in clusters for sample in cluster]
        try:
            _draw(clusters, self.sheet)
            fp32, int8 = self._export(best, pictures)
            verdict, source, changes = judge(int8), str(best), dict[str, object]()
        except ReidError as error:
            copy_checkpoint(best, self.checkpoint)
            raise ReidError(f"{error}; the trained weights are in {self.checkpoint}") from error
        if verdict.worse:
            fp32, int8 = self._export(source := self.start, pictures)
            int8 = load_source(None, None, None, None) if source == "default" else int8
        if verdict.score:
            scores = {"scores": {"validation": verdict.score}}
            changes["provenance"] = int8.manifest.provenance.model_copy(update=scores)
        if verdict.calibration:
            changes["calibration"] = verdict.calibration
        copy_checkpoint(source, self.checkpoint, **changes)
        fp32.with_manifest(**changes).save(self.fp32)
        int8.with_manifest(**changes).save(self.int8)
        yield verdict.text
        if seen := judge.among(pictures):
            yield f"It trained on {len(seen)} of the pictures of --val, which flatters that score."
        if verdict.calibration:
            yield "`identify` is calibrated on the people of --val."
        elif not int8.manifest.calibration:
            yield "Before `identify` or tracking, run reid calibrate on labelled crops."
        if not verdict.worse:
            yield "To move a gallery to this model, run reid gallery reembed."
        yield printable(f"Wrote {self.int8}, {self.fp32}, {self.checkpoint} and {self.sheet}.")

    def _export(self, checkpoint: str | Path, pictures: list[Path]) -> tuple[ModelFile, ModelFile]:
        traced = read_checkpoint(checkpoint, self.int8.stem)
        crops = calibration_crops(pictures, traced.model.manifest.size)
        fp32, int8 = lower(traced.model, "fp32"), lower(traced.model, "int8", crops)
        for model in (fp32, int8):
            check_parity(model, traced.reference, crops)
        return fp32, int8


def _describe(clusters: list[list[Sample]]) -> str:
    return (
        f"Learnt from {sum(map(len, clusters))} pictures in {len(clusters)} groups, "
        f"{sum(not single_camera(own) for own in clusters)} of them on several cameras."
    )


def _draw(clusters: list[list[Sample]], path: Path) -> None:
    """Groups across cameras come first, since they teach most and are likeliest to be wrong."""
    rows, shuffled = [], random.Random(0).sample(clusters, len(clusters))
    for cluster in sorted(shuffled, key=single_camera)[:SHOWN]:
        own = sorted(cluster, key=lambda sample: sample.camera or "")
        shown = np.linspace(0, len(own) - 1, min(COLUMNS, len(own))).astype(int)
        rows.append([Tile(decode(own[at].path), [own[at].camera or ""]) for at in shown])
    write_sheet(rows, path, "Each row was taken for one person")

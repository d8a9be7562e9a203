"""The check that an exported file still computes what its source does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

import numpy as np

from reid_sdk.embedder import Embedder
from reid_sdk.errors import ModelError
from reid_sdk.images import Size, load_crops
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile

type Reference = Callable[[np.ndarray], list[np.ndarray]]  # (N, H, W, 3) uint8 BGR -> every output

LEAST_COSINE = {"fp32": 0.9999, "fp16": 0.999, "int8": 0.95}
PROBE_SIZES = [Size(h, w) for h in (61, 131, 307) for w in (27, 63, 149)]
REAL_PROBES = 33


def check_parity(model: ModelFile, reference: Reference, crops: np.ndarray | None = None) -> float:
    """Return the lowest cosine to `reference`, on `crops` or else drawn figures, or raise."""
    manifest = model.manifest
    if crops is None:
        figures = [draw_figure(n, n, size=size) for n, size in enumerate(PROBE_SIZES)]
        crops = load_crops(figures, manifest.size)
    crops = crops[:REAL_PROBES]
    outputs = [output.reshape(len(crops), -1) for output in run_model(model, crops)]
    if np.ptp(outputs[0], axis=0).max() < 1e-5:
        raise ModelError(f"{model.origin}: the export gives every picture the same embedding")
    pairs = zip(outputs, reference(crops), strict=True)
    worst = np.min([_cosines(ours, theirs.reshape(len(crops), -1)) for ours, theirs in pairs])
    if not worst >= LEAST_COSINE[manifest.precision]:
        raise ModelError(
            f"{model.origin}: the {manifest.precision} export differs from its source: "
            f"cosine {worst:.5f}, under {LEAST_COSINE[manifest.precision]}"
        )
    return float(worst)


def run_model(model: ModelFile, crops: np.ndarray) -> list[np.ndarray]:
    """Every output for `crops`, so that a model file can be a `Reference`."""
    with closing(Embedder(model, "cpu")) as embedder:
        parts = zip(*(batch.outputs for batch in embedder.batches(crops)), strict=True)
    return [np.concatenate(part) for part in parts]


def _cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))

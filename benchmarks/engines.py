"""Every recipe's network, at full size, into a TensorRT engine: `python -m benchmarks.engines`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.report import publish, table
from export.checkpoint import read_checkpoint
from export.parity import check_parity
from export.quantization import BITS, convert_precision
from export.tensorrt import build_engine
from reid_sdk.backends.engines import load_tensorrt
from reid_sdk.errors import ModelError
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure
from reid_sdk.model.manifest import Provenance
from training.engine.checkpoint import Checkpoint
from training.engine.recipe import RECIPES, load_recipe

REPEATS = {
    "adapt",
    "adapt-distil",
    "adapt-imagenet",
    "distil",
    "fine-tune",
    "teacher",
}  # of another's network


def drawn(size: Size) -> np.ndarray:
    return np.array([draw_figure(n, n, size=size) for n in range(9)])


def untrained(name: str, overrides: Sequence[str] = ()) -> Checkpoint:
    """The weights that a recipe starts from."""
    recipe = load_recipe(name, overrides)
    torch.manual_seed(0)
    weights = recipe.network.build(pretrained=recipe.start == "imagenet").state_dict()
    return Checkpoint(recipe=recipe, provenance=Provenance(), epoch=0, weights=weights)


def row(name: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        untrained(name).save(Path(folder, "best.pt"))
        source, reference = read_checkpoint(Path(folder, "best.pt"), name)
    cells, crops = {"Recipe": f"`{name}`"}, drawn(source.manifest.size)
    for precision in BITS:
        model = convert_precision(source, precision, crops)
        try:
            parity = f"{check_parity(model, reference, crops):.4f}"
        except ModelError as error:
            parity = f"export refused ({str(error).rpartition(': ')[2]})"
        cells[precision.upper()] = f"{len(build_engine(model, 32)) / 1e6:.0f} MB, {parity}"
    print(*cells.values(), sep="; ", file=sys.stderr)
    return cells


def main() -> None:
    names = sorted({path.stem for path in RECIPES.glob("*.toml")} - REPEATS)
    rows = [row(name) for name in names]
    publish("engines", f"{table(rows)}\n\nBuilt by {load_tensorrt().version}.")


if __name__ == "__main__":
    main()

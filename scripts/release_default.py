"""Make a checkpoint the bundled model: `python -m scripts.release_default RUN/best.pt`.

`make model CKPT=...` runs this, and then every benchmark whose figures depend on the model.
"""

from __future__ import annotations

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.accuracy import SPLITS, score_split
from benchmarks.research_data import training_sets
from export.checkpoint import read_checkpoint
from export.parity import check_parity
from export.quantization import calibration_crops, convert_precision
from reid_sdk.embedder import Embedder
from reid_sdk.model import NAMED
from reid_sdk.model.manifest import BUNDLED
from scripts.calibrate import calibrate
from training.data.sets import read_sets
from training.engine.checkpoint import Checkpoint

TERMS = (
    "Research use only. These weights derive from datasets whose makers allow no commercial use, "
    "and from ImageNet weights. The code's Apache-2.0 licence does not cover them."
)


def release(path: str) -> None:
    checkpoint = Checkpoint.load(path).shareable()
    recipe = checkpoint.recipe
    people, held_out = read_sets(
        training_sets(), recipe.validation_share, recipe.validation_limit, recipe.seed
    )
    # Every file is made from the weights as they ship. Statistics stay in FP32, which they need.
    weights = {k: v.half() if v.ndim > 1 else v for k, v in checkpoint.weights.items()}
    provenance = checkpoint.provenance.model_copy(update={"terms": TERMS})
    checkpoint = checkpoint.model_copy(update={"weights": weights, "provenance": provenance})
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.save(Path(folder, "default.pt"))
        source, reference = read_checkpoint(Path(folder, "default.pt"), "default")

    crops = calibration_crops([sample.path for sample in people.samples], recipe.network.size)
    models = {
        "default": convert_precision(source, "int8", crops),
        "default-fp16": convert_precision(source, "fp16"),
    }
    for model in models.values():
        print(model.manifest.precision, "lowest cosine", check_parity(model, reference, crops))

    with closing(Embedder(models["default"], "cpu")) as embedder:
        calibration = calibrate(embedder.embed, people, held_out)
        scores = {f"{split} (INT8)": score_split(embedder.embed, split) for split in SPLITS}
    provenance = provenance.model_copy(update={"scores": provenance.scores | scores})
    measured = {"calibration": calibration, "provenance": provenance}
    for name, model in models.items():
        model.with_manifest(**measured).save(BUNDLED / NAMED[name])
    checkpoint.model_copy(update=measured).save(BUNDLED / "default.pt")
    print(*scores.items(), sep="\n")


if __name__ == "__main__":
    release(sys.argv[1])

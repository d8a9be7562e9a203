"""Score and calibrate the named models: `python -m scripts.describe_named [NAME...]`.

It rewrites `model/bundled/named.json`.
"""

from __future__ import annotations

import sys
from contextlib import closing

from benchmarks.accuracy import SPLITS, score_split
from reid_sdk.embedder import Embedder
from reid_sdk.model.manifest import Manifest, Provenance, Score
from reid_sdk.model.named import manifests
from reid_sdk.model.open_model_zoo import MODELS, TERMS
from reid_sdk.model.presets import PRESETS
from reid_sdk.model.wrap import wrap
from scripts.calibrate import bundled_people, calibrate, write_named

# From Intel's pages. Market-1501 is four times the other splits together, so only 0288 runs on it.
INTELS_MARKET = {
    "intel-0277": Score(rank1=96.2, mean_ap=87.7),
    "intel-0286": Score(rank1=94.8, mean_ap=83.7),
    "intel-0287": Score(rank1=92.9, mean_ap=76.6),
}


def describe(name: str) -> Manifest:
    model = wrap(MODELS[name].fetch(), "intel", PRESETS["intel"])[0]
    given = {"market (its maker's figure)": INTELS_MARKET[name]} if name in INTELS_MARKET else {}
    splits = [split for split in SPLITS if not (given and split == "market")]
    with closing(Embedder(model, "cpu")) as embedder:
        calibration = calibrate(embedder.embed, *bundled_people())
        scores = given | {split: score_split(embedder.embed, split) for split in splits}
    terms = f"{TERMS}. From Intel's Open Model Zoo, which does not say what it was trained on."
    return model.manifest.model_copy(
        update={
            "name": name,
            "tolerates_bf16": True,
            "provenance": Provenance(terms=terms, scores=scores),
            "calibration": calibration,
        }
    )


def main(names: list[str]) -> None:
    described = dict(manifests())
    for name in names:
        described[name] = describe(name)
        print(name, *described[name].provenance.scores.items(), sep="\n  ", flush=True)
        write_named(described)


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))

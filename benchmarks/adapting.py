"""What `reid adapt` gains on people it never saw: `python -m benchmarks.adapting`.

Each case adapts on half of a site's people, and scores the other half. Pictures are linked under
the hash of their path, so that no name gives a person away. With --imagenet it takes the route
that starts from ImageNet instead, which does not depend on our model.
"""

from __future__ import annotations

import hashlib
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.accuracy import SPLITS
from benchmarks.report import publish, table
from benchmarks.research_data import listed
from benchmarks.strangers import embedded, trial
from reid_sdk import ReIdentifier
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.matching.nearest import cosine

MINUTES = 5
HALVES = [(site, half, ()) for site in ("ward", "viper") for half in (0, 1)]
CASES = [*HALVES, ("ward", 1, ("--labelled",))]


def lay_out(samples: Sequence[Sample], root: Path, *, labelled: bool) -> None:
    for path, person, camera in samples:
        name = hashlib.sha256(bytes(path)).hexdigest()[:16] + path.suffix
        link = root / (str(person) if labelled else "") / str(camera) / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.resolve())


def measure(model: str | Path, sides: list[list[Sample]]) -> tuple[float, str]:
    """mAP, and the percent of strangers named and of people found with a third enrolled."""
    with ReIdentifier(model) as reid:
        asked, held = (embedded(reid, side) for side in sides)
        mean_ap = score_ranking(cosine(asked[1], held[1]), *sides).mean_ap
        if not reid.manifest.calibration:
            return mean_ap, "not calibrated"
        size = len(set(asked[0])) // 3
        draws = [trial(reid.gallery.model, held, asked, size, n, None) for n in range(12)]
    return mean_ap, "{:.1f} / {:.1f}".format(*np.mean(draws, axis=0))


def row(site: str, half: int, options: Sequence[str]) -> dict[str, object]:
    queries, gallery = read_dataset(listed(site)).test_split()
    people = sorted({str(sample.person) for sample in queries}, key=int)
    seen = set(np.array_split(people, 2)[half])
    sides = [[s for s in side if s.person not in seen] for side in (queries, gallery)]
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name, site), Path(name, "site.onnx")
        own = [s for s in queries + gallery if s.person in seen]
        lay_out(own, folder, labelled="--labelled" in options)
        command = ["adapt", str(folder), "--out", str(out), "--minutes", str(MINUTES), *options]
        began = _child_seconds()
        subprocess.run([sys.executable, "-m", "reid_sdk.cli", *command], check=True)
        seconds = _child_seconds() - began
        before, after = measure("default", sides), measure(out, sides)
    return {
        "Adapted on": f"{SPLITS[site]}, {('first', 'second')[half]} half",
        "Options": f"`{' '.join(options)}`" if options else "",
        "CPU minutes": f"{seconds / 60:.1f}",
        "mAP of the default": f"{before[0]:.1f}",
        "mAP after": f"{after[0]:.1f}",
        "Gap to 100 closed": f"{(after[0] - before[0]) / (100 - before[0]):.0%}",
        "Named / found before": before[1],
        "Named / found after": after[1],
    }


def _child_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    if "--imagenet" in sys.argv:
        found = row("ward", 1, ("--start", "imagenet"))
        kept = ("Adapted on", "Options", "CPU minutes", "mAP after")
        publish("adapting-imagenet", table([{name: found[name] for name in kept}]))
    else:
        publish("adapting", table([row(*case) for case in CASES]))

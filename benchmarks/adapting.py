"""What `reid adapt` gains on people it never saw: `python -m benchmarks.adapting`.

Each case adapts on half of a site's people, and scores the other half. Pictures are linked under
the hash of their path, so that no name gives a person away. Name one of `TABLES` for the starts
that do not depend on our model, and after it the numbers of the rows to run, if not all.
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
from benchmarks.report import arguments, publish, table
from benchmarks.research_data import DATA, listed
from export.source import load_source
from reid_sdk import ReIdentifier
from reid_sdk.calibrating import SitePeople
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.matching.nearest import cosine
from reid_sdk.model import ModelFile

OSNET = str(DATA / "peers" / "osnet_x0_25_market1501.pth")
HALVES = [(site, half) for site in ("ward", "viper") for half in (0, 1)]
TABLES = {  # each row's site, half, start and other options
    "adapting": [*((*half, "default") for half in HALVES), ("ward", 1, "default", "--labelled")],
    "adapting-peers": [(*half, start) for start in ("intel-0288", OSNET) for half in HALVES],
    "adapting-imagenet": [
        ("ward", 1, "imagenet"),
        ("ward", 1, "imagenet", "--teacher", "intel-0277", "--minutes", "20"),
    ],
}


def lay_out(samples: Sequence[Sample], root: Path, *, labelled: bool) -> None:
    for path, person, camera in samples:
        name = hashlib.sha256(bytes(path)).hexdigest()[:16] + path.suffix
        link = root / (str(person) if labelled else "") / str(camera) / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.resolve())


def measure(model: ModelFile, sides: list[list[Sample]]) -> tuple[float, str]:
    """mAP, and FPIR and TPIR with a third of the people enrolled."""
    with ReIdentifier(model) as reid:
        vectors = (reid.embed(sample.path for sample in side) for side in sides)
        mean_ap = score_ranking(cosine(*vectors), *sides).mean_ap
        if not reid.manifest.calibration:
            return mean_ap, "not calibrated"
        trial = SitePeople.labelled(reid.embedder, [*sides[0], *sides[1]]).trials()[-1]
    [scored] = trial.run(model, [len(trial.apart) // 3]).values()
    return mean_ap, "{:.1f} / {:.1f}".format(*scored.rates())


def row(site: str, half: int, start: str, *options: str) -> dict[str, object]:
    queries, gallery = read_dataset(listed(site)).test_split()
    people = sorted({str(sample.person) for sample in queries}, key=int)
    seen = set(np.array_split(people, 2)[half])
    sides = [[s for s in side if s.person not in seen] for side in (queries, gallery)]
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name, site), Path(name, "site.onnx")
        own = [s for s in queries + gallery if s.person in seen]
        lay_out(own, folder, labelled="--labelled" in options)
        command = ["adapt", str(folder), "--out", str(out), "--start", start, "--minutes", "5"]
        began = _child_seconds()
        subprocess.run([sys.executable, "-m", "reid_sdk.cli", *command, *options], check=True)
        seconds = _child_seconds() - began
        after = measure(ModelFile.load(out), sides)
    before = None if start == "imagenet" else measure(_original(start), sides)
    return {
        "Adapted on": f"{SPLITS[site]}, {('first', 'second')[half]} half",
        "Start": " ".join([Path(start).stem, *options]).join("``"),
        "CPU minutes": f"{seconds / 60:.1f}",
        "mAP before": f"{before[0]:.1f}" if before else "",
        "mAP after": f"{after[0]:.1f}",
        "FPIR / TPIR before": before[1] if before else "",
        "FPIR / TPIR after": after[1],
    }


def _original(start: str) -> ModelFile:
    return load_source(*((None, start) if start == OSNET else (start, None)), None, None)


def _child_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    name, *numbers = arguments() or ["adapting"]
    cases = [TABLES[name][int(number)] for number in numbers] or TABLES[name]
    publish(name, table([row(*case) for case in cases]))

"""The three methods against their baselines: `python -m benchmarks.methods [TABLE...]`.

Runs are kept under $REID_DATA, so it can be stopped and started again. Tables are taken in the
order given, so name the most valuable first.
"""

from __future__ import annotations

import argparse
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.method_runs import RUNS, Trial
from benchmarks.method_tables import Comparison
from benchmarks.method_workers import FAILURE, Job, run_jobs
from benchmarks.report import publish
from benchmarks.research_data import MARKET, listed, write_rows
from reid_sdk.datasets import read_dataset
from reid_sdk.io.files import replacing
from training.compute.hardware import choose_device
from training.methods.triplet import TripletSettings

SEEDS = 3
SMALL = ("network.height=96", "network.width=32", "network.stripes=3")
FROZEN = 'optimiser.frozen=["backbone.conv1.*"]'
PRETRAINED = ('network={kind="stripes"}', *SMALL, "start=imagenet", FROZEN)
MU_GAMMA = ((8, 2.1), (2, 0.5), (1, 0.35))
FIXED = ((0.125, 0.45), (0.5, 1.7), (0.9, 2.4))  # near the margins that those give
LENGTHS = {"unit length": "method.unit_length=true", "unnormalised": "method.unit_length=false"}
COSINE_MARGINS = (0.05, 0.15, 0.3)
MCRN = ("epochs=24", "method.steps=150")
WIDE = "method.people=32"  # a GPU is hardly slower on twice the batch
LABELLED_DINOV2 = ("epochs=12", WIDE, "method.pictures=4", "method.steps=100")
ABLATIONS = {
    "MCRN": (),
    "One centroid": ("method.centroids=1",),
    "UCL": ("method.scope=ucl",),
    "No SONI": ("method.synthesis=none",),
}


def unseen() -> dict[str, Path]:
    return {"CUHK03": listed("cuhk03-all"), "VIPeR": listed("viper"), "WARD": listed("ward")}


def qaconv_gs() -> Comparison:
    return Comparison({"`qaconv-gs`": Trial.of("qaconv-gs", MARKET)}, unseen(), seeds=1)


def graph_sampling() -> Comparison:
    samplers = {"GS": "method.sampler=graph", "PK": "method.sampler=pk"}
    scores = {"QAConv": "network.matcher=true", "cosine": "network.matcher=false"}
    rows = {
        f"{sampler}, {score}": Trial.of("qaconv-gs-small", MARKET, samplers[sampler], scores[score])
        for score, sampler in product(scores, samplers)
    }
    return Comparison(rows, unseen())


@dataclass(frozen=True)
class Shortlist:
    """It waits for a trial of another table."""

    trial: Trial

    @property
    def _kept(self) -> Path:
        return self.trial.folder / "shortlist" / "table.md"

    def jobs(self, seeds: int, seconds: float) -> Iterator[Job]:
        if self.trial.record and not self._kept.exists():
            yield Job("Shortlist", self._kept.parent, self._measure)

    def _measure(self, device: str) -> None:
        from benchmarks.shortlist import shortlist_against_exact  # training needs none of the SDK
        from export.onnx import export_checkpoint

        model = export_checkpoint(self.trial.best, self.trial.folder.name)[0]
        with replacing(self._kept) as draft:
            draft.write_text(shortlist_against_exact(model))

    def table(self) -> str:
        return self._kept.read_text() if self._kept.exists() else "Not run."


def adaptive_margin(*network: str) -> Comparison:
    data = listed("cuhk03-pair1")

    def trial(*changes: str) -> Trial:
        return Trial.of("adaptive-margin-small", data, *network, *changes)

    adaptive = {
        f"Adaptive, {name}": {
            f"μ {mu}, γ {gamma}": trial(length, f"method.mu={mu}", f"method.gamma={gamma}")  # noqa: RUF001
            for mu, gamma in MU_GAMMA
        }
        for name, length in LENGTHS.items()
    }
    fixed = {
        f"{m_p}, {m_n}, {name}": trial(LENGTHS[name], f"method.fixed=[{m_p},{m_n}]")
        for name, (m_p, m_n) in product(LENGTHS, FIXED)
    }
    batches = trial().recipe.method.model_dump(include={"sampler", "people", "pictures", "steps"})
    triplet = {
        f"margin {margin}": trial().changed(
            method=TripletSettings(margin=margin, scale=1, mining="all", **batches)
        )
        for margin in COSINE_MARGINS
    }
    return Comparison(
        {"Fixed": fixed, **adaptive, "Triplet": triplet}, {"CUHK03": listed("cuhk03")}
    )


def mcrn(unlabelled: Sequence[str], labelled: Sequence[str]) -> Comparison:
    """Each is a recipe and its overrides. The second trains the first one's network."""
    source = cuhk03_detected()
    adapted = Trial.of(unlabelled[0], source, *unlabelled[1:], target=MARKET)
    with_labels, source_only = (
        Trial.of(labelled[0], data, *labelled[1:], "validate_every=4").changed(
            network=adapted.recipe.network, teacher=None
        )
        for data in (MARKET, source)
    )
    rows = {"With Market's labels": with_labels, "MCRN": adapted, "Source only": source_only}
    return Comparison(rows, {"Market-1501": MARKET}, as_share=True)


def mcrn_ablations() -> Comparison:
    source = cuhk03_detected()
    rows = {
        name: Trial.of("mcrn-small", source, *MCRN, *changes, target=MARKET)
        for name, changes in ABLATIONS.items()
    }
    return Comparison(rows, {"Market-1501": MARKET})


def cuhk03_detected() -> Path:
    """The first pair of cameras' training people, in the detector's boxes alone."""
    samples = read_dataset(listed("cuhk03-pair1")).train
    rows = [(*sample, "train") for sample in samples if sample.path.parent.name == "train_detected"]
    return write_rows(RUNS / "cuhk03-detected.csv", rows)


TABLES: dict[str, Callable[[], Comparison | Shortlist]] = {  # the quickest first
    "graph-sampling": graph_sampling,
    "shortlist": lambda: Shortlist(Trial.of("qaconv-gs-small", MARKET)),
    "adaptive-margin": adaptive_margin,
    "adaptive-margin-pretrained": lambda: adaptive_margin(*PRETRAINED),
    "mcrn-small": lambda: mcrn(["mcrn-small", *MCRN], ["default"]),
    "mcrn-ablations": mcrn_ablations,
    "mcrn": lambda: mcrn(["mcrn-cpu", WIDE, *MCRN], ["default", WIDE]),
    "mcrn-dinov2": lambda: mcrn(["mcrn-dinov2"], ["teacher", *LABELLED_DINOV2]),
    "qaconv-gs": qaconv_gs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("tables", nargs="*", help=f"for the CPU: any of {', '.join(TABLES)}")
    add("--gpu", nargs="+", default=[], metavar="TABLE", help="for the GPU")
    add("--workers", type=int, default=1, help="on the CPU, of one thread each")
    add("--gpu-workers", type=int, default=1, help="which share the GPU, and take a core each")
    add("--minutes", type=float, default=math.inf, help="the most that one run may train for")
    add("--seeds", type=int, choices=range(SEEDS + 1), default=SEEDS, help="0 trains nothing")
    add("--publish", action="store_true", help="write the tables into the docs")
    options = parser.parse_args()
    if unknown := {*options.tables, *options.gpu} - set(TABLES):
        parser.error(f"no table {min(unknown)}: they are {', '.join(TABLES)}")
    if min(options.workers, options.gpu_workers, options.minutes) <= 0:
        parser.error("--workers, --gpu-workers and --minutes must be above 0")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    names = {"cuda": options.gpu, "cpu": options.tables}
    if not any(names.values()):
        names[choose_device("auto").type] = list(TABLES)
    tables = {name: TABLES[name]() for own in names.values() for name in own}

    def ready(device: str) -> Iterator[Job]:
        for name in names[device]:
            for job in tables[name].jobs(options.seeds, 60 * options.minutes):
                yield job._replace(name=f"{name}: {job.name}")

    workers = ["cuda"] * options.gpu_workers + ["cpu"] * options.workers if options.seeds else []
    failed = run_jobs(workers, {device: partial(ready, device) for device in names})
    for name, results in tables.items():
        publish(f"results-{name}", results.table())
    if failed:
        raise SystemExit("\n".join(f"{job.name} failed: {job.folder / FAILURE}" for job in failed))


if __name__ == "__main__":
    main()

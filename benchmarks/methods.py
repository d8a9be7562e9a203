"""The three methods against their baselines: `python -m benchmarks.methods [TABLE...]`.

Runs are kept under $REID_DATA, so it can be stopped and started again. Every table gets its first
seed before any gets its second.
"""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.method_runs import RUNS, Trial
from benchmarks.method_tables import Comparison
from benchmarks.report import publish
from benchmarks.research_data import MARKET, listed, write_rows
from benchmarks.shortlist import shortlist_against_exact
from reid_sdk.datasets import read_dataset
from reid_sdk.io.files import replacing
from training.methods.triplet import TripletSettings

SEEDS = 3
SMALL = ("network.height=96", "network.width=32", "network.stripes=3")
FROZEN = 'optimiser.frozen=["backbone.conv1.*"]'
PRETRAINED = ('network={kind="stripes"}', *SMALL, "start=imagenet", FROZEN)
MU_GAMMA = ((8, 2.1), (4, 1.05), (2, 0.5), (1, 0.35))
FIXED = ((0.125, 0.45), (0.25, 0.9), (0.5, 1.7), (0.9, 2.4))  # near the margins that those give
LENGTHS = {"unit length": "method.unit_length=true", "unnormalised": "method.unit_length=false"}
COSINE_MARGINS = (0.05, 0.15, 0.3)
ABLATIONS = {
    "MCRN": (),
    "One centroid": ("method.centroids=1",),
    "UCL": ("method.scope=ucl",),
    "No SONI": ("method.synthesis=none",),
}


def unseen() -> dict[str, Path]:
    return {"CUHK03": listed("cuhk03-all"), "VIPeR": listed("viper"), "WARD": listed("ward")}


def qaconv_gs() -> Comparison:
    return Comparison({"`qaconv-gs-cpu`": Trial.of("qaconv-gs-cpu", MARKET)}, unseen(), seeds=1)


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
    trial: Trial

    @property
    def _kept(self) -> Path:
        return self.trial.folder / "shortlist.md"

    def run(self, seed: int) -> None:
        if not self._kept.exists():
            self.trial.run()
            with replacing(self._kept) as draft:
                draft.write_text(shortlist_against_exact(self.trial.model))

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
        f"margin {m}": trial().changed(method=TripletSettings(margin=m, scale=1, **batches))
        for m in COSINE_MARGINS
    }
    return Comparison(
        {"Fixed": fixed, **adaptive, "Triplet": triplet}, {"CUHK03": listed("cuhk03")}
    )


def mcrn() -> Comparison:
    source = cuhk03_detected()
    adapted = Trial.of("mcrn-cpu", source, target=MARKET)
    with_labels, source_only = (
        Trial.of("default", data).changed(network=adapted.recipe.network)
        for data in (MARKET, source)
    )
    rows = {"With Market's labels": with_labels, "MCRN": adapted, "Source only": source_only}
    return Comparison(rows, {"Market-1501": MARKET}, as_share=True)


def mcrn_ablations() -> Comparison:
    source = cuhk03_detected()
    rows = {
        name: Trial.of("mcrn-cpu", source, *SMALL, *changes, target=MARKET)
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
    "mcrn": mcrn,
    "mcrn-ablations": mcrn_ablations,
    "qaconv-gs": qaconv_gs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default, all")
    parser.add_argument(
        "--seeds", type=int, choices=range(SEEDS + 1), default=SEEDS, help="0 trains nothing"
    )
    parser.add_argument("--publish", action="store_true", help="write the tables into the docs")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no table {min(unknown)}: they are {', '.join(TABLES)}")
    logging.basicConfig(format="%(message)s")
    for package in ("training", "benchmarks"):
        logging.getLogger(package).setLevel(logging.INFO)
    tables = {name: TABLES[name]() for name in options.tables or TABLES}
    for seed, (name, results) in product(range(options.seeds or 1), tables.items()):
        if options.seeds:
            results.run(seed)
        publish(f"results-{name}", results.table())


if __name__ == "__main__":
    main()

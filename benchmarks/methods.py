"""The three methods against their baselines, on one core: `python -m benchmarks.methods`.

Name any of PARTS to run only those. Runs are kept under $REID_DATA/method-runs.
"""

from __future__ import annotations

import logging
import sys

import torch

from benchmarks.method_runs import Trial, cuhk03_all, cuhk03_detected, some_people
from benchmarks.report import publish, table
from benchmarks.research_data import MARKET, listed
from benchmarks.shortlist import shortlist_against_exact
from training.engine.recipe import load_recipe

SUBSET_PEOPLE = 100
MARGINS = {
    "Adaptive, mu 8, gamma 2.1": (),
    "Fixed at 0.125 and 0.45": ("method.fixed=[0.125,0.45]",),
    "Adaptive, mu 4, gamma 1.05": ("method.mu=4", "method.gamma=1.05"),
    "Fixed at 0.25 and 0.9": ("method.fixed=[0.25,0.9]",),
}
ABLATIONS = {
    "MCRN": (),
    "MCRN, another seed": ("seed=1",),
    "One centroid": ("method.centroids=1",),
    "Most similar positive": ("method.positive=most",),
    "Least similar positive": ("method.positive=least",),
    "All centroids as negatives": ("method.negatives=all",),
    "UCL": ("method.scope=ucl",),
    "No synthetic negatives": ("method.synthesis=none",),
    "QNNI": ("method.synthesis=qnni",),
    "RNNI": ("method.synthesis=rnni",),
    "No camera normalisation": ("method.clustering.camera_normalisation=false",),
}


def qaconv(*overrides: str) -> Trial:
    return Trial.of("qaconv-gs-small", MARKET, *overrides)


def graph_sampling() -> str:
    splits = {"CUHK03": cuhk03_all(), "VIPeR": listed("viper"), "WARD": listed("ward")}

    def row(name: str, trial: Trial) -> dict[str, str]:
        cells = {title: trial.cell(split) for title, split in splits.items()}
        return {"Training": name, "Validation mAP": trial.validation} | cells

    trials = {
        "GS, QAConv": qaconv(),
        "PK, QAConv": qaconv("method.sampler=pk"),
        "GS, cosine": qaconv("network.matcher=false"),
    }
    return table([row(*named) for named in trials.items()])


def adaptive_margin() -> str:
    def row(name: str, trial: Trial) -> dict[str, str]:
        first, last = (
            f"{epoch['positive_margin']:.3f}, {epoch['negative_margin']:.3f}"
            for epoch in (trial.history[1], trial.history[-1])
        )
        return {
            "Margins": name,
            "First epoch": first,
            "Last epoch": last,
            "Validation mAP": trial.validation,
            "CUHK03": trial.cell(listed("cuhk03")),
        }

    data = listed("cuhk03-pair1")
    return table([row(n, Trial.of("adaptive-margin-small", data, *c)) for n, c in MARGINS.items()])


def source_only(*overrides: str) -> Trial:
    """The default method on `mcrn-small`'s network."""
    network = ("network.height=96", "network.width=32", "network.stripes=3")
    return Trial.of("default", cuhk03_detected(), *network, "epochs=8", *overrides)


def starting_from(trial: Trial) -> str:
    return f"start={trial.folder / 'best.pt'}"


def mcrn() -> str:
    start = starting_from(source_only())
    alike = ("optimiser.rate=3e-3", "augmentation={}")  # the same for both continuations
    settings = ("method.temperature=0.05", "method.clustering.eps=0.55")
    adapted = Trial.of("mcrn-small", cuhk03_detected(), start, *alike, *settings, target=MARKET)
    longer = load_recipe("mcrn-small", [starting_from(adapted), "epochs=10", "method.steps=130"])
    control = source_only(start, *alike)
    changes = {"start": str(control.folder / "best.pt"), "epochs": 12}
    changes |= {"optimiser": longer.optimiser, "augmentation": longer.augmentation}
    longer_control = Trial(control.recipe.model_copy(update=changes), control.data)
    trials = {
        "A: source only": source_only(),
        "B: A, then 800 steps of MCRN": adapted,
        "C: B, then 1,300 steps of MCRN with no source set": Trial(longer, [], [MARKET]),
        "D: A, then 856 more steps on the source": control,
        "E: D, then 1,284 more steps on the source": longer_control,
    }
    return table([{"Training": n, "Market-1501": t.cell(MARKET)} for n, t in trials.items()])


def ablations() -> str:
    source, target = (some_people(path, SUBSET_PEOPLE) for path in (cuhk03_detected(), MARKET))
    shared = (starting_from(source_only()), "epochs=3", "method.steps=30", "method.people=10")
    trials = {"Source only": source_only()} | {
        name: Trial.of("mcrn-small", source, *shared, *changes, target=target)
        for name, changes in ABLATIONS.items()
    }
    return table([{"Variant": n, "Market subset": t.cell(target)} for n, t in trials.items()])


PARTS = {
    "graph-sampling": graph_sampling,
    "shortlist": lambda: shortlist_against_exact(qaconv().model),
    "adaptive-margin": adaptive_margin,
    "mcrn": mcrn,
    "mcrn-ablations": ablations,
}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    for package in ("training", "benchmarks"):
        logging.getLogger(package).setLevel(logging.INFO)
    torch.set_num_threads(1)
    for name in [name for name in sys.argv if name in PARTS] or PARTS:
        publish(f"results-{name}", PARTS[name]())

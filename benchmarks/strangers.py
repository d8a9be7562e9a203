"""How often `identify` names a stranger on unseen cameras: `python -m benchmarks.strangers`.

With `--select`, it searches from the present `open_set.Transfer` for one that finds more people
and names no more strangers than the rate allows.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.accuracy import SPLITS
from benchmarks.report import publish, table
from benchmarks.research_data import listed
from reid_sdk import ReIdentifier
from reid_sdk.calibrating import SitePeople
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.evaluation.models import extract_pictures
from reid_sdk.evaluation.open_set import Trial
from reid_sdk.images import decode
from reid_sdk.matching import open_set
from reid_sdk.matching.degradations import DEGRADATIONS
from reid_sdk.model import ModelFile

POOR = {"grey": 0.0, "infrared": 0.4, "blurred": 0.65, "small": 0.9, "upper": 0.55}  # strengths
SIZES = ("One enrolled", "Nine", "Half")
POOLED, STEP = 8, 0.05

type Rates = dict[tuple[str, int], list[tuple[float, float]]]  # within a camera, and then across


def trials(reid: ReIdentifier) -> Iterator[tuple[str, list[Trial]]]:
    def of(samples: Sequence[Sample], crops: list[np.ndarray]) -> list[Trial]:
        return SitePeople(samples, extract_pictures(reid.embedder, crops), crops).trials()

    for split in ("viper", "ward"):
        asked, held = read_dataset(listed(split)).test_split()
        samples = [*asked, *held]
        crops = [decode(sample.path) for sample in samples]
        yield SPLITS[split], (single := of(samples, crops))
    yield f"WARD, {POOLED} crops pooled", [trial.pooling(POOLED) for trial in single]
    for name, strength in POOR.items():
        degraded = [DEGRADATIONS[name](crop, strength) for crop in crops[::2]]
        yield f"WARD, {name}", of(samples[::2], degraded)


def rates(model: ModelFile, sites: dict[str, list[Trial]]) -> Rates:
    found: Rates = {}
    for title, both in sites.items():
        for trial in both:
            for size, scored in trial.run(model, (1, 9, len(trial.apart) // 2)).items():
                found.setdefault((title, size), []).append(scored.rates())
    return found


def select(model: ModelFile, sites: dict[str, list[Trial]]) -> None:
    """Coordinate descent."""

    def worth(transfer: open_set.Transfer) -> float:
        open_set.TRANSFER = transfer
        named, found = np.concatenate(list(rates(model, sites).values())).T
        return float(found.mean() - 10 * (named - 100 * open_set.DEFAULT_RATE).clip(0).sum())

    best = worth(open_set.TRANSFER), open_set.TRANSFER
    while True:
        print(*best, flush=True)
        steps = [sign * STEP * row for row in np.eye(len(best[1])) for sign in (1, -1)]
        near = [open_set.Transfer(*(best[1] + step).round(2).tolist()) for step in steps]
        if (neighbour := max((worth(transfer), transfer) for transfer in near)) <= best:
            return
        best = neighbour


def main() -> None:
    with ReIdentifier() as reid:
        model, sites = reid.gallery.model, dict(trials(reid))
    if "--select" in sys.argv:
        return select(model, sites)
    found = rates(model, sites)
    rows: list[dict[str, object]] = []
    for title in sites:
        own = [both for (site, _), both in found.items() if site == title]
        cells = (f"{named:.1f} / {known:.0f}" for _, (named, known) in own)
        worst = max(named for (named, _), _ in own)
        rows.append({"Site": title} | dict(zip(SIZES, cells, strict=True)))
        rows[-1]["Most named on one camera"] = f"{worst:.1f}"
    return publish("strangers", table(rows))


if __name__ == "__main__":
    main()

"""How often `identify` names a stranger at a new site: `python -m benchmarks.strangers [MODEL]`.

With `--select`, it searches from the present `open_set.Transfer` for one that finds more people
and names no more strangers than the rate allows. Every model shares it, so then give each other
model's name to see its table.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import SPLITS
from benchmarks.report import arguments, publish, table
from benchmarks.research_data import listed
from benchmarks.scenes import SCENES
from benchmarks.truth import Truth
from reid_sdk import ReIdentifier
from reid_sdk.calibrating import SitePeople
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.evaluation.models import extract_pictures
from reid_sdk.evaluation.open_set import ScoreMargins, Trial
from reid_sdk.images import decode
from reid_sdk.matching import open_set
from reid_sdk.matching.degradations import DEGRADATIONS
from reid_sdk.model import ModelFile

POOR = {"grey": 0.0, "infrared": 0.4, "blurred": 0.65, "small": 0.9, "upper": 0.55}  # strengths
SIZES = ("One enrolled", "Nine", "Half")
POOLED = 8
STEP, PROBE, REACH = 0.02, 0.1, 0.3  # of the search, of its slopes, and how far those hold

type Sites = dict[str, list[Trial]]
type Margins = dict[tuple[str, str], list[ScoreMargins]]  # within a camera, and then across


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
    yield "Terrace", Truth.read(reid, SCENES["Terrace"]()).trials()


def score_margins(model: ModelFile, sites: Sites, transfer: open_set.Transfer) -> Margins:
    found: Margins = {}
    with patch.object(open_set, "TRANSFER", transfer):
        for title, both in sites.items():
            for trial in both:
                half = len(trial.apart) // 2
                columns = dict(zip((1, min(9, half), half), SIZES, strict=True))
                for size, scored in trial.run(model, [*columns]).items():
                    found.setdefault((title, columns[size]), []).append(scored)
    return found


def select(model: ModelFile, sites: Sites) -> open_set.Transfer:
    """Coordinate ascent, with each query's margin taken as linear in each constant nearby."""
    start = np.array(open_set.TRANSFER)
    steps = np.eye(len(start))
    tried = [open_set.Transfer(*values) for values in (start, *(start + PROBE * steps))]
    with ProcessPoolExecutor() as pool:
        runs = [*pool.map(partial(score_margins, model, sites), tried)]
    cells = zip(*(chain(*run.values()) for run in runs), strict=True)
    lines = [[_line(np.array(side)) for side in zip(*cell, strict=True)] for cell in cells]

    def worth(rise: np.ndarray) -> float:
        moved = (ScoreMargins(*(at + rise @ slopes for at, slopes in cell)) for cell in lines)
        named, found = np.array([scored.rates() for scored in moved]).T
        return float(found.mean() - 10 * (named - 100 * open_set.DEFAULT_RATE).clip(0).sum())

    best, reach = np.zeros(len(start)), (-start.clip(max=REACH), REACH)
    moves = [size * step for step in steps for size in (-STEP, STEP, 5 * STEP)]
    while worth(near := max(((best + m).clip(*reach) for m in moves), key=worth)) > worth(best):
        best = near
    return open_set.Transfer(*(start + best).round(2).tolist())


def _line(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (1 + constants, queries) margins: each query's own, and its slope in each constant."""
    answered = np.where(np.isfinite(margins).all(axis=0), margins, 0)
    return margins[0], (answered[1:] - answered[0]) / PROBE


def main() -> None:
    name = next(iter(arguments()), "default")
    with ReIdentifier(name) as reid:
        model, sites = reid.gallery.model, dict(trials(reid))
    if "--select" in sys.argv:
        return print(select(model, sites))
    found = score_margins(model, sites, open_set.TRANSFER)
    rows: list[dict[str, object]] = []
    for title in sites:
        own = {size: both for (site, size), both in found.items() if site == title}
        cells = {size: "{:.1f} / {:.0f}".format(*both[-1].rates()) for size, both in own.items()}
        worst = max(both[0].rates()[0] for both in own.values())
        rows.append({"Site": title} | dict.fromkeys(SIZES, "") | cells)
        rows[-1]["Most named on one camera"] = f"{worst:.1f}"
    return publish("strangers", table(rows))


if __name__ == "__main__":
    main()

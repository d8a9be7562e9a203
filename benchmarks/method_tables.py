"""A table of trials over several seeds, drawn up from whichever runs have finished."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.method_runs import Record, Trial
from benchmarks.method_workers import FAILURE, Job
from benchmarks.report import table

# One trial, or named candidates, of which the first seed's validation mAP chooses one.
type Row = Trial | Mapping[str, Trial]


@dataclass(frozen=True)
class Comparison:
    rows: Mapping[str, Row]  # each is compared with the first, seed by seed
    splits: Mapping[str, Path]
    seeds: int = 3
    as_share: bool = False  # of the first row's mAP, and not as a difference

    def jobs(self, seeds: int, seconds: float) -> Iterator[Job]:
        """Those that can start now, seed by seed. A row's further seeds wait for its choice."""
        splits = list(self.splits.values())
        for seed, (name, row) in product(range(min(seeds, self.seeds)), self.rows.items()):
            label, chosen = choose(row)
            trials = {label: chosen}
            if not (seed or isinstance(row, Trial)):
                trials = {f" ({label})": candidate for label, candidate in row.items()}
            for label, trial in trials.items():
                if trial and not self._is_scored(run := trial.changed(seed=seed)):
                    work = partial(run.run, splits, seconds=seconds)
                    yield Job(f"{name}{label}, seed {seed}", run.folder, work)

    def table(self) -> str:
        chosen = {name: choose(row) for name, row in self.rows.items()}
        finished = {name + label: self._finished(t) for name, (label, t) in chosen.items()}
        if not any(finished.values()):
            return "Not run."
        first = next(iter(finished.values()))
        rows = [{"Training": name} | self._cells(runs, first) for name, runs in finished.items()]
        columns = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
        text = table([{column: row.get(column, "") for column in columns} for row in rows])
        records = [r for runs in finished.values() for run in runs.values() if (r := run.record)]
        return f"{text}\n\n{footnote(records)}"

    def _finished(self, trial: Trial | None) -> dict[int, Trial]:
        runs = {seed: trial.changed(seed=seed) for seed in range(self.seeds)} if trial else {}
        return {seed: run for seed, run in runs.items() if self._is_scored(run)}

    def _is_scored(self, run: Trial) -> bool:
        return all(map(run.score, self.splits.values()))

    def _cells(self, runs: dict[int, Trial], first: dict[int, Trial]) -> dict[str, str]:
        if not runs:
            return {"Seeds": "not run"}
        cells = {"Seeds": str(len(runs))}
        records = [record for run in runs.values() if (record := run.record)]
        if validated := [r.validation for r in records if r.validation is not None]:
            cells["Validation"] = spread(validated)
        for title, split in self.splits.items():
            scores = [score for run in runs.values() if (score := run.score(split))]
            rank1 = statistics.mean(score.rank1 for score in scores)
            cells[title] = f"{rank1:.1f} / {spread([score.mean_ap for score in scores])}"
        if len(self.splits) > 1:
            cells["Mean mAP"] = spread([self._mean_ap(run) for run in runs.values()])
        if cut := [str(record.epochs) for record in records if record.cut_off]:
            cells["Out of time in epoch"] = ", ".join(cut)
        pairs = [(self._mean_ap(runs[s]), self._mean_ap(first[s])) for s in runs if s in first]
        if pairs and runs is not first and self.as_share:
            cells["% of the first"] = spread([100 * own / other for own, other in pairs])
        elif pairs and runs is not first:
            cells["Less the first"] = spread([own - other for own, other in pairs], "+")
        return cells

    def _mean_ap(self, run: Trial) -> float:
        return statistics.mean(s.mean_ap for s in map(run.score, self.splits.values()) if s)


def choose(row: Row) -> tuple[str, Trial | None]:
    """What to add to the row's name, and its trial. None until all candidates have ended."""
    if isinstance(row, Trial):
        return "", row
    records = {name: record for name, trial in row.items() if (record := trial.record)}
    rest = (trial for name, trial in row.items() if name not in records)
    if not records or not all((trial.folder / FAILURE).exists() for trial in rest):
        return "", None
    name = max(records, key=lambda name: records[name].validation or 0)
    return f" ({name})", row[name]


def footnote(records: Sequence[Record]) -> str:
    devices = " and on ".join(sorted({record.device for record in records}))
    minutes = [record.minutes for record in records if record.minutes is not None]
    took = f", in a mean of {statistics.mean(minutes):.1f} minutes a run" if minutes else ""
    return f"Trained on {devices}{took}."


def spread(values: Sequence[float], sign: str = "") -> str:
    """The mean, and the sample's standard deviation if it has one."""
    mean = f"{statistics.mean(values):{sign}.1f}"
    return f"{mean} ± {statistics.stdev(values):.1f}" if len(values) > 1 else mean

"""A table of trials over several seeds, drawn up from whichever runs have finished."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from benchmarks.method_runs import Trial
from benchmarks.report import table

# One trial, or named candidates, of which the first seed's validation mAP chooses one.
Row: TypeAlias = Trial | Mapping[str, Trial]


@dataclass(frozen=True)
class Comparison:
    rows: Mapping[str, Row]  # each is compared with the first, seed by seed
    splits: Mapping[str, Path]
    seeds: int = 3
    as_share: bool = False  # of the first row's mAP, and not as a difference

    def run(self, seed: int) -> None:
        for row in self.rows.values() if seed < self.seeds else ():
            for candidate in () if isinstance(row, Trial) else row.values():
                candidate.run()
            _, trial = choose(row)
            assert trial
            trial.changed(seed=seed).run(*self.splits.values())

    def table(self) -> str:
        chosen = {name: choose(row) for name, row in self.rows.items()}
        finished = {name + label: self._finished(t) for name, (label, t) in chosen.items()}
        first = next(iter(finished.values()))
        rows = [{"Training": name} | self._cells(runs, first) for name, runs in finished.items()]
        columns = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
        return table([{column: row.get(column, "") for column in columns} for row in rows])

    def _finished(self, trial: Trial | None) -> dict[int, Trial]:
        runs = {seed: trial.changed(seed=seed) for seed in range(self.seeds)} if trial else {}
        return {
            seed: run for seed, run in runs.items() if all(map(run.score, self.splits.values()))
        }

    def _cells(self, runs: dict[int, Trial], first: dict[int, Trial]) -> dict[str, str]:
        if not runs:
            return {"Seeds": "not run"}
        cells = {"Seeds": str(len(runs))}
        if validated := [run.validation for run in runs.values() if run.validation is not None]:
            cells["Validation"] = spread(validated)
        for title, split in self.splits.items():
            scores = [score for run in runs.values() if (score := run.score(split))]
            rank1 = statistics.mean(score.rank1 for score in scores)
            cells[title] = f"{rank1:.1f} / {spread([score.mean_ap for score in scores])}"
        if len(self.splits) > 1:
            cells["Mean mAP"] = spread([self._mean_ap(run) for run in runs.values()])
        pairs = [(self._mean_ap(runs[s]), self._mean_ap(first[s])) for s in runs if s in first]
        if pairs and runs is not first and self.as_share:
            cells["% of the first"] = spread([100 * own / other for own, other in pairs])
        elif pairs and runs is not first:
            cells["Less the first"] = spread([own - other for own, other in pairs], "+")
        return cells

    def _mean_ap(self, run: Trial) -> float:
        return statistics.mean(s.mean_ap for s in map(run.score, self.splits.values()) if s)


def choose(row: Row) -> tuple[str, Trial | None]:
    """What to add to the row's name, and its trial. There is none until all candidates have run."""
    if isinstance(row, Trial):
        return "", row
    if not all(candidate.trained for candidate in row.values()):
        return "", None
    name = max(row, key=lambda name: row[name].validation or 0)
    return f" ({name})", row[name]


def spread(values: Sequence[float], sign: str = "") -> str:
    """The mean, and the sample's standard deviation if it has one."""
    mean = f"{statistics.mean(values):{sign}.1f}"
    return f"{mean} ± {statistics.stdev(values):.1f}" if len(values) > 1 else mean

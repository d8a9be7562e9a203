"""The results page's tables, from kept runs whose scores are known."""

import json
from pathlib import Path

import pytest

from benchmarks import method_runs
from benchmarks.method_runs import Trial
from benchmarks.method_tables import Comparison

SPLITS = {"Site": Path("site.csv")}


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """Makes a trial that has finished one seed for each mAP."""
    monkeypatch.setattr(method_runs, "RUNS", tmp_path)

    def make(epochs, *mean_aps, validation=50):
        made = Trial.of("default", Path("people"), f"epochs={epochs}")
        for seed, mean_ap in enumerate(mean_aps):
            (folder := made.changed(seed=seed).folder).mkdir()
            (folder / "model.onnx").touch()
            (folder / "metrics.jsonl").write_text(f'{{"mean_ap": 99}}\n{{"mean_ap": {validation}}}')
            (folder / "site.json").write_text(json.dumps({"rank1": 1, "mean_ap": mean_ap}))
        return made

    return make


def test_differences_are_paired_by_seed_and_missing_runs_are_said(trial):
    rows = {"A": trial(1, 10, 20, 30), "B": trial(2, 11, 23), "C": trial(3, 5), "D": trial(4)}
    assert Comparison(rows, SPLITS).table().splitlines()[2:] == [
        "| A | 3 | 50.0 ± 0.0 | 1.0 / 20.0 ± 10.0 |  |",
        "| B | 2 | 50.0 ± 0.0 | 1.0 / 17.0 ± 8.5 | +2.0 ± 1.4 |",
        "| C | 1 | 50.0 | 1.0 / 5.0 | -5.0 |",
        "| D | not run |  |  |  |",
    ]


def test_validation_chooses_among_candidates_once_all_have_run(trial):
    candidates = {"x": trial(1, 90, validation=40), "y": trial(2, 10, validation=60)}
    comparison = Comparison({"A": candidates}, SPLITS)
    comparison.run(0)  # it would fail if it trained again, since there are no pictures
    assert comparison.table().endswith("| A (y) | 1 | 60.0 | 1.0 / 10.0 |")
    assert Comparison({"A": candidates | {"z": trial(3)}}, SPLITS).table().endswith("| not run |")

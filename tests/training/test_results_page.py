"""The results page's runs, their workers, and the tables from runs whose scores are known."""

import json
import math
import os
from pathlib import Path

import pytest

from benchmarks import method_runs
from benchmarks.method_runs import Record, Trial
from benchmarks.method_tables import Comparison
from benchmarks.method_workers import FAILURE, THREADS, Job, run_jobs
from export.onnx import export_checkpoint
from reid_sdk.datasets import read_dataset
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.models import score_model
from tests.training import tiny

SPLITS = {"Site": Path("site.csv")}


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """Makes a trial that has finished one seed for each mAP."""
    monkeypatch.setattr(method_runs, "RUNS", tmp_path)

    def make(epochs, *mean_aps, validation=50, cut_off=False):
        made = Trial.of("default", Path("people"), f"epochs={epochs}")
        for seed, mean_ap in enumerate(mean_aps):
            (folder := made.changed(seed=seed).folder).mkdir()
            record = Record(
                device="GPU", minutes=2, epochs=epochs, cut_off=cut_off, validation=validation
            )
            (folder / "run.json").write_text(record.model_dump_json())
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
        "",
        "Trained on GPU, in a mean of 2.0 minutes a run.",
    ]


def test_a_run_that_was_cut_off_says_so(trial):
    lines = Comparison({"A": trial(7, 10, cut_off=True)}, SPLITS).table().splitlines()
    assert lines[0].endswith("| Out of time in epoch |")
    assert lines[2].endswith("| 7 |")


def test_further_seeds_wait_for_validation_to_choose_among_candidates(trial):
    last = trial(3)
    row = {"x": trial(1, 90, validation=40), "y": trial(2, 10, validation=60), "z": last}
    comparison = Comparison({"A": row}, SPLITS)
    assert [job.name for job in comparison.jobs(3, math.inf)] == ["A (z), seed 0"]
    assert comparison.table() == "Not run."

    last.folder.mkdir()
    (last.folder / FAILURE).touch()
    assert [job.name for job in comparison.jobs(3, math.inf)][1:] == [
        "A (y), seed 1",
        "A (y), seed 2",
    ]
    assert "| A (y) | 1 | 60.0 | 1.0 / 10.0 |" in comparison.table()


@pytest.mark.parametrize("matcher", ["true", "false"])
def test_a_trial_scores_as_its_export_does(market, tmp_path, monkeypatch, no_plots, matcher):
    monkeypatch.setattr(method_runs, "RUNS", tmp_path)
    trial = Trial(tiny.recipe("qaconv-gs-small", f"network.matcher={matcher}"), market)
    trial.run([market], "cpu")
    assert (trial.record.epochs, trial.record.cut_off) == (2, False)
    model = export_checkpoint(trial.best, "trial")[0]
    sides = read_dataset(market).test_split()
    exported = score_model(Embedder(model, "cpu"), model.manifest.matcher, *sides)
    assert trial.score(market).mean_ap == pytest.approx(exported.mean_ap, abs=0.1)
    assert Trial(trial.recipe, Path("elsewhere", market.name)).folder == trial.folder


def test_a_job_that_fails_or_kills_its_worker_stops_no_other(tmp_path, monkeypatch):
    for name in THREADS:
        monkeypatch.setenv(name, "2")

    def noting(name):
        return Job(name, tmp_path / name, (tmp_path / name / "device").write_text)

    def after_the_first():
        return [noting("second")] if (tmp_path / "first" / "device").exists() else []

    class Fatal:
        def __reduce__(self):
            return os._exit, (1,)

    jobs = [Job("raises", tmp_path / "a", int), Job("dies", tmp_path / "b", Fatal())]
    ready = {"cpu": lambda: [*jobs, noting("first")], "cuda": after_the_first}
    assert run_jobs(["cuda", "cpu"], ready) == jobs
    assert "ValueError" in (tmp_path / "a" / FAILURE).read_text()
    assert [(tmp_path / n / "device").read_text() for n in ("first", "second")] == ["cpu", "cuda"]

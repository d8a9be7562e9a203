import itertools
import json
import logging
import os
import signal
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import PIL.Image
import pytest

from reid_sdk import ReidError
from tests.support import write_figure, write_market
from tests.training import tiny
from training.engine.checkpoint import Checkpoint
from training.engine.loop import Run
from training.engine.recipe import Recipe
from training.pipeline import train

METHODS = list(tiny.SHRUNK)


def run(name, data, out, *changes):
    return train(tiny.recipe(name, *changes), [data], out, "cpu", tiny.target_for(name, data))


def test_a_run_learns_and_leaves_its_recipe_metrics_plot_and_best_epoch(market, tmp_path):
    best = run("default", market, tmp_path, "epochs=5", "validation_share=0.4")
    rows = tiny.history(tmp_path)
    assert [row["epoch"] for row in rows] == [0, 1, 2, 3, 4, 5]
    assert rows[-1]["loss"] < 0.8 * rows[1]["loss"]
    checkpoint = Checkpoint.load(best)
    assert rows[checkpoint.epoch]["mean_ap"] == max(row["mean_ap"] for row in rows[1:])
    assert checkpoint.resume is None
    saved = json.loads((tmp_path / "recipe.json").read_text())
    assert Recipe.model_validate(saved) == checkpoint.recipe
    assert np.ptp(PIL.Image.open(tmp_path / "curves.png")) == 255


@pytest.mark.parametrize("name", ["default", "qaconv-gs-small"])
def test_a_trained_model_measures_picture_quality(name, tmp_path, no_plots, fewer_pictures):
    data = write_market(tmp_path / "data", train=20, test=0)
    best = Checkpoint.load(run(name, data, tmp_path / "run", "epochs=1", "validation_share=0.6"))
    weights = best.calibration.quality.weights
    assert len(weights) == best.recipe.network.dimension
    assert any(weights)


@pytest.mark.parametrize("name", METHODS)
def test_no_epochs_write_the_untrained_start(name, market, tmp_path, no_plots):
    checkpoint = Checkpoint.load(run(name, market, tmp_path / "a", "epochs=0"))
    assert checkpoint.epoch == 0
    start = tiny.begin(name, market, tmp_path / "b").network.state_dict()
    assert all(start[key].equal(value) for key, value in checkpoint.weights.items())


def assert_same_run(one, other):
    tiny.assert_same_weights(one / "last.pt", other / "last.pt")
    tiny.assert_same_weights(one / "best.pt", other / "best.pt")
    rows = [[row | {"images_per_second": 0} for row in tiny.history(out)] for out in (one, other)]
    assert rows[0] == rows[1]


def test_a_killed_run_resumes_to_the_same_rates_and_weights(market, tmp_path, no_plots):
    killed = tmp_path / "killed"
    options = [word for change in tiny.overrides("default") for word in ("--set", change)]
    command = ["-m", "training", "default", "--data", market, "--out", killed, "--epochs", "6"]
    with subprocess.Popen(
        [sys.executable, *command, "--device", "cpu", *options],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONHASHSEED": "1"},
    ) as process:
        # The third epoch is announced after the second is saved, and before it is saved itself.
        assert any(line.startswith("epoch 3") for line in process.stderr)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert 2 <= Checkpoint.load(killed / "last.pt").epoch < 6

    run("default", market, killed, "epochs=6")
    run("default", market, tmp_path / "whole", "epochs=6")
    assert_same_run(killed, tmp_path / "whole")


@pytest.mark.parametrize("name", METHODS[1:])
def test_every_method_resumes_exactly(name, market, tmp_path, no_plots):
    stopped = tiny.begin(name, market, tmp_path / "stopped", "epochs=4")
    stopped.finish_epoch({})
    for _ in range(2):
        stopped.finish_epoch(stopped.train_epoch())
    for out in ("stopped", "whole"):
        run(name, market, tmp_path / out, "epochs=4")
    assert_same_run(tmp_path / "stopped", tmp_path / "whole")


def test_another_run_is_never_overwritten(market, tmp_path, no_plots):
    out = tmp_path / "run"
    before = run("default", market, out, "epochs=1").read_bytes()
    with pytest.raises(ReidError, match="other seed and data: use another --out"):
        run("default", market, out, "seed=1")
    with pytest.raises(ReidError, match="other data"):
        run("default", write_market(tmp_path / "other", 6, 0), out)
    with pytest.raises(ReidError, match="already trained for 1 epochs"):
        run("default", market, out, "epochs=0")
    (out / "last.pt").unlink()
    with pytest.raises(ReidError, match=r"no last\.pt to resume"):
        run("default", market, out)
    assert (out / "best.pt").read_bytes() == before


@pytest.mark.parametrize("name", METHODS[1:3])
def test_one_camera_is_explained_and_then_validated_within_it(name, tmp_path, no_plots):
    for person in range(1, 7):
        for shot in range(3):
            write_figure(tmp_path / "set" / f"{person:04}_c1_{shot}.jpg", person, 1, shot)
    said, logger = [], logging.getLogger("training")
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: said.append(record.getMessage())
    logger.addHandler(handler)
    try:
        started = tiny.begin(name, tmp_path / "set", tmp_path / "run")
    finally:
        logger.removeHandler(handler)
    assert said[0].startswith("set has one camera")
    started.finish_epoch(started.train_epoch())
    features = started.encoder.embed(started.data.held_out_rows)
    labels, precisions = started.data.held_out.labels, []
    for query, scores in enumerate(started.method.similarity(features, features).tolist()):
        ranked = [labels[at] for at in np.argsort(scores)[::-1] if at != query]
        precisions.append(np.mean([1, 2] / (1 + np.flatnonzero(ranked == labels[query]))))
    assert started.history[-1]["mean_ap"] == pytest.approx(100 * np.mean(precisions), abs=0.01)


@pytest.mark.parametrize("name", METHODS)
def test_fewer_people_and_pictures_than_a_batch_holds_are_repeated(name, tmp_path):
    data = write_market(tmp_path / "few", train=5, test=6)
    write_figure(data / "bounding_box_train" / "0099_c1s1_000000_00.jpg", 99)  # seen only once
    few = tiny.begin(name, data, tmp_path / "run", "method.people=16", "method.pictures=8")
    people, rows = few.data.people, few.method.batches(0, np.random.default_rng(0))[0]
    drawn = people.labels[rows[rows < len(people.labels)]]
    assert np.bincount(drawn).tolist() == [8] * len(people)
    images = few.encoder.load(rows)
    few.step.train()
    before = few.step(images, rows)["loss"]
    few.optimiser.step(before, 1e-4)
    assert few.step(images, rows)["loss"] < before


def test_too_few_people_to_validate_on_is_said(tmp_path):
    with pytest.raises(ReidError, match=r"needs 4 people .* found 3"):
        run("default", write_market(tmp_path / "three", 3, 0), tmp_path / "run")


def test_a_warm_start_inherits_weights_data_and_terms(market, tmp_path, no_plots):
    first = run("default", market, tmp_path / "a", "epochs=1", "terms=Research only.")
    other = write_market(tmp_path / "site", 6, 0)
    changes = (f"start={first}", "terms=Ours.")
    tiny.assert_same_weights(first, run("default", other, tmp_path / "b", "epochs=0", *changes))
    provenance = Checkpoint.load(run("default", other, tmp_path / "c", *changes)).provenance
    assert (provenance.data, provenance.terms) == (("drawn", "site"), "Research only. Ours.")
    with pytest.raises(ReidError, match="does not fit its network"):
        run("qaconv-gs-small", market, tmp_path / "d", f"start={first}")


def test_a_diverging_run_stops_and_keeps_its_last_good_epoch(market, tmp_path):
    with pytest.raises(ReidError, match=r"diverged in epoch 1: lower optimiser\.rate"):
        run("adaptive-margin-small", market, tmp_path, "optimiser.kind=sgd", "optimiser.rate=1e30")
    assert Checkpoint.load(tmp_path / "last.pt").epoch == 0


def test_the_loss_lowers_the_rate_and_ends_the_run(market, tmp_path, no_plots, monkeypatch):
    losses, real = iter([9, 10, 8, 6.9, 7.5, 6, 6, 6]), Run.train_epoch
    monkeypatch.setattr(Run, "train_epoch", lambda self: real(self) | {"loss": next(losses)})
    schedule = 'optimiser={kind="sgd",rate=0.005,warmup=0,schedule="loss",clip=8}'
    run("qaconv-gs-small", market, tmp_path, schedule, "epochs=60", "method.steps=1")
    rates = [row["rate"] for row in tiny.history(tmp_path)[1:]]
    assert rates == pytest.approx([5e-3] * 4 + [5e-4] * 2)


@pytest.mark.parametrize(
    ("name", "labelled", "unlabelled", "message"),
    [
        ("mcrn-small", 1, 0, "give them with --target"),
        ("default", 1, 1, "only mcrn takes --target"),
        ("default", 0, 0, "with --data"),
    ],
)
def test_missing_or_useless_data_is_named(name, labelled, unlabelled, message, market, tmp_path):
    with pytest.raises(ReidError, match=message):
        train(tiny.recipe(name), [market] * labelled, tmp_path, "cpu", [market] * unlabelled)


def test_frozen_parameters_stay_as_they_start(market, tmp_path):
    run = tiny.begin("default", market, tmp_path, 'optimiser.frozen=["backbone.conv1.*"]')
    before = {name: p.clone() for name, p in run.network.named_parameters()}
    run.train_epoch()
    same = [name for name, p in run.network.named_parameters() if p.equal(before[name])]
    assert same == ["backbone.conv1.weight"]
    with pytest.raises(ReidError, match="no parameter stem"):
        tiny.begin("default", market, tmp_path, 'optimiser.frozen=["stem"]')


def test_statistics_can_be_kept(market, tmp_path):
    run = tiny.begin("mcrn-small", market, tmp_path, "keep_statistics=true")
    run.train_epoch()
    assert run.network.head[1].running_var.tolist() == [1] * 16


def test_a_time_limit_ends_the_run_with_the_rate_at_zero(market, tmp_path):
    tiny.begin("default", market, tmp_path, "epochs=50").fit(seconds=1e-9)
    assert [row.get("rate") for row in tiny.history(tmp_path)] == [None, 0]


def test_epochs_between_validations_are_saved_and_never_best(market, tmp_path, no_plots):
    changes = ("epochs=5", "validate_every=3", "method.steps=1")
    stopped = tiny.begin("default", market, tmp_path / "stopped", *changes)
    stopped.finish_epoch({})
    stopped.finish_epoch(stopped.train_epoch())
    assert [Checkpoint.load(p).epoch for p in (stopped.folder.last, stopped.folder.best)] == [1, 0]
    for out in ("stopped", "whole"):
        run("default", market, tmp_path / out, *changes)
    assert_same_run(tmp_path / "stopped", tmp_path / "whole")
    assert [row["epoch"] for row in tiny.history(tmp_path / "whole") if "rank1" in row] == [0, 3, 5]


def test_a_run_ends_its_schedule_when_its_minutes_are_up(market, tmp_path, no_plots):
    recipe = tiny.recipe("default", "epochs=100000")
    with pytest.raises(ReidError, match="raise --minutes"):
        train(recipe, [market], tmp_path, "cpu", minutes=0)
    ticks = itertools.count()
    with patch("time.monotonic", lambda: next(ticks)):
        train(recipe, [market], tmp_path, "cpu", minutes=1)
    assert 1 < len(rows := tiny.history(tmp_path)) < 60
    assert rows[-1]["rate"] < recipe.optimiser.rate / 10

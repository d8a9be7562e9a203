import shutil

import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from tests.training import tiny
from training.adaptation import adapt
from training.engine.checkpoint import Checkpoint
from training.pipeline import train

NAME = "mcrn-small"
pytestmark = pytest.mark.usefixtures("no_plots")


def test_a_batch_holds_whole_classes_of_each_domain_and_no_outlier(market, tmp_path):
    run = tiny.begin(NAME, market, tmp_path)
    for batch in run.method.batches(0, np.random.default_rng(0)):
        classes = run.method.labels[batch].reshape(2, 3, 4)
        assert (classes == classes[..., :1]).all()
        assert 0 <= classes[0].min() <= classes[0].max() < 16 <= classes[1].min()
    assert run.method.memory.centroids.shape == (16 + run.method.notes["clusters"], 4, 24)


def test_each_domain_has_its_own_batchnorm_and_the_network_keeps_the_targets(market, tmp_path):
    run = tiny.begin(NAME, market, tmp_path)
    own, copy = run.network.head[1], run.method.source_norms.norms[-2]
    rows = np.hstack([run.method.source[:4], run.method.target[:4]])
    images = run.encoder.load(rows)
    run.step.train()
    vectors = run.method.encode(images, rows).vectors
    vectors[:4, 0].sum().backward()
    assert copy.weight.grad.any()
    assert not own.weight.grad.any()

    for half, norm in ((slice(4), copy), (slice(4, 8), own)):
        fresh = tiny.begin(NAME, market, tmp_path).network.train()
        torch.testing.assert_close(fresh(images[half]), vectors[half])
        torch.testing.assert_close(fresh.head[1].running_mean, norm.running_mean)


def test_target_labels_change_nothing(market, tmp_path):
    """Not even through the order of the files' names, or through Market's junk ID."""
    pictures = sorted((market / "bounding_box_test").iterdir())
    scrambled = tmp_path / "scrambled" / "bounding_box_train"
    scrambled.mkdir(parents=True)
    for at, path in enumerate(pictures):
        shutil.copy(path, scrambled / f"{at * 37 % 11 - 1}_{path.name[5:7]}_{at}.jpg")
    best = [
        train(tiny.recipe(NAME), [market], tmp_path / name, "cpu", [target])
        for name, target in (("a", pictures[0].parent), ("b", scrambled.parent))
    ]
    tiny.assert_same_weights(*best)
    assert tiny.history(tmp_path / "a")[-1]["target_loss"] > 0
    assert Checkpoint.load(best[0]).epoch == 2


def test_with_no_cluster_it_trains_on_the_source_or_says_what_to_change(market, tmp_path):
    recipe = tiny.recipe(NAME, "epochs=1", "method.clustering.samples=20")
    train(recipe, [market], tmp_path / "a", "cpu", [market])
    row = tiny.history(tmp_path / "a")[1]
    assert (row["clusters"], row["outliers"], row["loss"]) == (0, 1, row["source_loss"])
    with pytest.raises(ReidError, match=r"no cluster .* lower method\.clustering\.samples"):
        train(recipe, [], tmp_path / "b", "cpu", [market])
    with pytest.raises(ReidError, match="14 different pictures, and two clusters take 40"):
        train(recipe, [], tmp_path / "c", "cpu", [market / "query"])


def test_a_step_with_one_centroid_and_shared_norms_moves_its_own_classes_alone(market, tmp_path):
    run = tiny.begin(NAME, market, tmp_path, "method.centroids=1", "method.domain_norms=false")
    rows = run.method.batches(0, np.random.default_rng(0))[0]
    before, images = run.method.memory.centroids.clone(), run.encoder.load(rows)
    run.step.train()
    features = run.method.encode(images, rows)
    torch.testing.assert_close(features.vectors, run.network(images))
    run.method(features, rows)
    moved = (run.method.memory.centroids != before).any(dim=2)
    assert moved.nonzero().tolist() == [[c, 0] for c in np.unique(run.method.labels[rows])]


def test_the_bundled_weights_adapt_with_no_source(market, tmp_path):
    changes = tiny.overrides(NAME, "epochs=1", "method.steps=1")
    adapted = Checkpoint.load(adapt(market, tmp_path, overrides=changes, device="cpu"))
    start = Checkpoint.load("default")
    assert adapted.recipe.network == start.recipe.network
    assert adapted.provenance.data == (*start.provenance.data, "drawn (unlabelled)")
    assert adapted.provenance.scores == {}  # the start's no longer hold
    assert np.ptp(adapted.calibration.scores) >= np.ptp(start.calibration.scores) - 1e-9
    moved = adapted.weights["head.0.weight"] - start.weights["head.0.weight"]
    assert 0 < moved.abs().max() < 0.01


def test_with_no_time_to_regroup_an_epoch_keeps_the_last_groups(market, tmp_path):
    method, rng = tiny.begin(NAME, market, tmp_path).method, np.random.default_rng(0)
    memories = []
    for epoch, deadline in enumerate((0, 0, np.inf)):
        method.deadline = deadline
        assert len(method.batches(epoch, rng)) == 3
        memories.append(method.memory)
    assert memories[0] is memories[1] is not memories[2]


def test_automatic_steps_follow_the_targets_size():
    settings = tiny.recipe(NAME, "method.steps=auto").method
    assert [settings.steps_for(pictures) for pictures in (50, 3_200, 50_000)] == [20, 100, 400]

from copy import deepcopy

import numpy as np
import pytest
import torch

from reid_sdk.matching.nearest import unit
from tests.training import tiny
from training.adaptation import regularise
from training.engine.checkpoint import Checkpoint
from training.methods.mcrn.clusters import Clustering
from training.pipeline import complete
from training.postprocess.whitening import wccn

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def trained(market, tmp_path):
    run = tiny.begin("default", market, tmp_path)
    start = deepcopy(run.network)
    complete(run)
    return run, start


def test_regularising_interpolates_the_weights_and_folds_in_wccn(trained):
    run, start = trained
    labels, ends = run.data.people.labels, (start, deepcopy(run.network))
    blended = deepcopy(run.network).eval()
    for weight, *both in zip(*(net.parameters() for net in (blended, *ends)), strict=True):
        weight.data = torch.lerp(*both, regularise.INTERPOLATION)
    cameras = np.array([sample.camera for sample in run.data.people.samples])
    before = run.encoder.embed(np.arange(len(labels)), blended).vectors.numpy()
    regularise.regularise(run.encoder, start, labels)
    after = run.encoder.embed(np.arange(len(labels))).vectors.numpy()
    expected = unit(before @ wccn(before, labels, cameras))
    np.testing.assert_allclose(after, expected, atol=1e-3)


@pytest.mark.parametrize("enough", [True, False])
def test_a_student_gets_wccn_only_from_enough_clusters(enough, market, tmp_path, caplog):
    run = tiny.begin("default", market, tmp_path)
    rows = np.arange(len(run.data.people.samples))
    before = run.encoder.embed(rows).vectors.numpy()
    clustering = Clustering(k1=4, k2=1, samples=2, fewest=2 if enough else 1_000)
    regularise.normalise_clusters(run.encoder, len(rows), clustering)
    samples = run.data.people.samples
    matrix = wccn(before, clustering(before, samples), np.array([s.camera for s in samples]))
    expected = unit(before @ matrix) if enough else before
    np.testing.assert_allclose(run.encoder.embed(rows).vectors, expected, atol=1e-3)
    assert ("Too few people" in caplog.text) != enough


def test_recentring_takes_out_a_share_of_the_mean_that_grows_with_the_people(trained):
    run, _ = trained
    labels, network = run.data.people.labels, run.network
    network.head[-1].running_mean -= 1

    def raw():
        rows = np.arange(len(labels))
        return run.encoder.embed(rows, lambda x: network.head[-2:](network.pooled(x))).vectors

    before, count = raw(), len(run.data.people)
    regularise.recentre(run.encoder, len(labels), regularise.trusted_share(labels))
    expected = before - before.mean(dim=0) * count / (count + regularise.HALF_TRUSTED)
    torch.testing.assert_close(raw(), expected, atol=1e-4, rtol=0)


def test_a_carried_calibration_follows_the_scores_and_is_never_bolder_than_the_starts():
    own, labels = (
        Checkpoint.load("default").calibration.model_copy(update={"quality": None}),
        np.arange(60) // 3,
    )
    wide = unit(np.random.default_rng(0).standard_normal((60, 32)))
    narrow = np.hstack([wide, np.ones((60, 1))]) / 2**0.5  # each cosine c becomes (c + 1) / 2
    assert regularise.carry_calibration(own, wide, narrow, labels).scores == pytest.approx(
        own.scores
    )
    carried = regularise.carry_calibration(own, narrow, wide, labels, recentred=True)
    np.testing.assert_allclose(carried.scores, 2 * np.array(own.scores) - 1)

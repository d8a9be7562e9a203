import numpy as np
import pytest
import torch

from tests.training import tiny
from training.postprocess.discriminants import blend, refit_projection
from training.postprocess.whitening import within_class_covariance


def test_scatters_equal_the_covariances_of_each_group():
    features = np.random.default_rng(0).standard_normal((24, 5)).astype(np.float32)
    people, sets = np.arange(24) // 3, np.arange(24) // 12
    for groups, count in ((sets, 2), (people, 8)):
        ours = within_class_covariance(features, groups)
        each = [np.cov(part.T, bias=True) for part in np.split(features, count)]
        np.testing.assert_allclose(ours, np.mean(each, axis=0), atol=1e-5)


def test_the_blend_recovers_a_direction_that_training_dropped():
    personal = np.eye(8)
    total = personal + np.diag([9, 9, 9, 0, 0, 0, 0, 9])  # people differ along four axes
    trained = np.eye(8)[:, :4]  # which has three of them, and one of noise
    kept = np.linalg.norm(blend(trained, total, personal), axis=1) > 1e-6
    assert kept.tolist() == [True, True, True, False, False, False, False, True]


def test_a_refitted_network_gives_centred_unit_embeddings(market, tmp_path):
    run = tiny.begin("default", market, tmp_path)
    rows = np.arange(len(run.data.people.labels))
    refit_projection(run.network, run.encoder, run.data.people)
    raw = run.encoder.embed(rows, lambda x: run.network.head[-2:](run.network.pooled(x))).vectors
    assert raw.mean(dim=0).abs().max() < 1e-2
    assert run.encoder.embed(rows).vectors.norm(dim=1) == pytest.approx(torch.ones(len(rows)))

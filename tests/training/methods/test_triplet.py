from itertools import permutations

import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from tests.training import tiny
from training.kernels.plain import correlation_maxima
from training.methods import triplet


@pytest.mark.parametrize("matcher", [True, False])
def test_the_loss_against_every_triplet(matcher, market, tmp_path):
    changes = (f"network.matcher={str(matcher).lower()}", "method.margin=0.5", "method.scale=32")
    run = tiny.begin("qaconv-gs-small", market, tmp_path, *changes, "method.mining=hardest")
    rows = np.arange(16)
    features, labels = run.encoder.embed(rows), run.data.people.labels[rows]
    run.network.train()
    scores = 32 * features.vectors @ features.vectors.T
    if matcher:
        maps = features.maps.float().flatten(2)
        scores = run.network.matcher(*correlation_maxima(maps, maps))
    scores = scores.tolist()
    hinges = [
        max(
            max(0, 0.5 - scores[a][p] + scores[a][n])
            for p in rows[(labels == labels[a]) & (rows != a)]
            for n in rows[labels != labels[a]]
        )
        for a in rows
    ]
    assert max(hinges) > 0
    assert run.method(features, rows)["loss"].item() == pytest.approx(np.mean(hinges), rel=1e-4)


@pytest.mark.parametrize("margin", [0.5, -100])
def test_batch_all_averages_the_triplets_that_break_the_margin(margin):
    scores = torch.randn(9, 9, generator=torch.Generator().manual_seed(0))
    labels = torch.tensor([0, 0, 0, 1, 1, 2, 2, 2, 2])
    hinges = [
        margin - scores[a, p] + scores[a, n]
        for a, p, n in permutations(range(9), 3)
        if labels[a] == labels[p] != labels[n]
    ]
    expected = np.mean([hinge for hinge in hinges if hinge > 0] or [0])
    assert triplet.batch_all(scores, labels, margin).item() == pytest.approx(expected)


def test_an_anchor_is_not_its_own_positive():
    scores = torch.tensor([[0.0, 5, 1, 2], [5, 0, 3, 4], [1, 3, 0, 6], [2, 4, 6, 0]])
    positive, negative = triplet.hardest(scores, torch.tensor([0, 0, 1, 1]))
    assert (positive.tolist(), negative.tolist()) == ([5, 5, 6, 6], [2, 4, 3, 4])


def test_scores_in_tiles_equal_the_whole(market, tmp_path, monkeypatch):
    run = tiny.begin("qaconv-gs-small", market, tmp_path)
    features = run.encoder.embed(np.arange(11))
    whole = run.method.similarity(features[:7], features)
    monkeypatch.setitem(triplet.CORRELATIONS_AT_ONCE, "cpu", 9 * 8**2)
    torch.testing.assert_close(run.method.similarity(features[:7], features), whole)


def test_frozen_statistics_stay_while_every_parameter_trains(market, tmp_path):
    changes = ("network.frozen_statistics=true", "network.instance_norms=3", "optimiser.frozen=[]")
    run = tiny.begin("qaconv-gs-small", market, tmp_path, *changes)
    before = {key: value.clone() for key, value in run.network.state_dict().items()}
    run.train_epoch()
    same = {key for key, value in run.network.state_dict().items() if value.equal(before[key])}
    frozen = {f"backbone.{key}" for key, _ in run.network.backbone.named_buffers()}
    assert same - {"matcher.bias", "matcher.bn1.bias", "matcher.bn2.bias"} == frozen  # they cancel


def test_the_fused_kernel_is_refused_on_a_cpu(market, tmp_path):
    with pytest.raises(ReidError, match=r"needs a GPU: set method\.kernel=plain"):
        tiny.begin("qaconv-gs-small", market, tmp_path, "method.kernel=triton")

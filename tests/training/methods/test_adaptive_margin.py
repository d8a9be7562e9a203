import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import unit_vectors
from tests.training import tiny
from training.compute.encoder import Embeddings
from training.methods.adaptive_margin import adaptive_margins

NAME = "adaptive-margin-small"
GROUPS = {"anchors": 8, "pairs": 2}


def fed_pairs(feed, samples):
    """(anchor, other, y), found from the layout of a batch."""
    count, size = len(samples), GROUPS.get(feed)
    pairs = [(a, b) for a in range(count) for b in range(count)]
    if size:
        pairs = [(a, b) for a in range(0, count, size) for b in range(a + 1, a + size)]
        assert all(samples[a].camera != samples[b].camera for a, b in pairs)
    return [
        (a, b, 1 if samples[a].person == samples[b].person else -1)
        for a, b in pairs
        if samples[a].camera != samples[b].camera
    ]


@pytest.mark.parametrize(
    ("feed", "change"),
    [
        ("anchors", "method.batch_means=false"),
        ("anchors", "method.batch_means=true"),
        ("anchors", "method.fixed=[0.2,0.9]"),
        ("anchors", "method.unit_length=false"),
        ("pairs", "method.batch_means=false"),
        ("sampler", "method.sampler=graph"),
    ],
)
def test_the_loss_and_its_gradient_against_the_papers_single_hinge(feed, change, market, tmp_path):
    changes = (f"method.feed={feed}", "method.anchors=5", "method.mu=2", "method.gamma=1.5")
    changes += ("method.unit_length=true", change)
    run = tiny.begin(NAME, market, tmp_path, *changes, "method.regulariser=0.01")
    settings, rows = run.recipe.method, run.method.batches(0, np.random.default_rng(0))[0]
    pairs = fed_pairs(feed, [run.data.people.samples[row] for row in rows])
    counts = {y: sum(pair[2] == y for pair in pairs) for y in (1, -1)}
    assert counts == {"anchors": {1: 15, -1: 20}, "pairs": {1: 5, -1: 5}}.get(feed, counts)
    raw = torch.from_numpy(unit_vectors(len(rows), 3) + 0.6).double().requires_grad_()
    vectors = torch.nn.functional.normalize(raw) if settings.unit_length else raw

    def distance(a, b):
        return (vectors[a] - vectors[b]).square().sum()

    known = {(a, b): distance(a, b).item() for a, b, _ in pairs}
    expected = 0.01 * sum((p.double() ** 2).sum().item() for p in run.network.parameters())
    for a, b, y in pairs:
        own = [p for p in pairs if p[0] == a or settings.batch_means or feed == "pairs"]
        s, d = (np.mean([known[p[:2]] for p in own if p[2] == sign]) for sign in (1, -1))
        adaptive = (1 - math.exp(-2 * d)) / 2, math.log(1 + math.exp(1.5 * s)) / 1.5
        m_p, m_n = settings.fixed or adaptive
        m_tau, m_c = (m_n + m_p) / 2, (m_n - m_p) / 2
        expected = expected + (m_c - y * (m_tau - distance(a, b))).clamp(min=0) / counts[y]

    loss = run.method(Embeddings(vectors), rows)["loss"]
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = [torch.autograd.grad(value, raw, retain_graph=True) for value in (loss, expected)]
    assert gradients[0][0].abs().max() > 0
    torch.testing.assert_close(*gradients)


@given(st.floats(0, 4), st.floats(0, 4), st.floats(0.1, 20), st.floats(0.1, 100))
def test_the_margins_keep_to_their_bounds(s, d, mu, gamma):
    m_p, m_n = adaptive_margins(*torch.tensor([s, d], dtype=torch.float64), mu, gamma)
    assert 0 <= m_p <= min(d, 1 / mu) + 1e-9
    assert max(s, math.log(2) / gamma) - 1e-9 <= m_n < math.inf


@pytest.mark.parametrize("network", [[], [tiny.STRIPES]])
def test_unnormalised_features_keep_their_direction_and_their_own_length(network, market, tmp_path):
    run, rows = tiny.begin(NAME, market, tmp_path, *network, "method.unit_length=false"), np.r_[:32]
    images = run.encoder.load(rows)
    vectors = run.method.encode(images, rows).vectors
    torch.testing.assert_close(torch.nn.functional.normalize(vectors), run.network(images))
    squares = vectors.square().sum(dim=1)
    assert squares.max() > 1.1 * squares.min()
    assert not network or squares.mean().item() == pytest.approx(1, abs=0.05)


def test_ready_made_pairs_train_another_network_and_move_the_margins(market, tmp_path, no_plots):
    changes = ("method.feed=pairs", "method.anchors=6", "method.steps=8")
    run = tiny.begin(NAME, market, tmp_path, tiny.STRIPES, *changes)
    run.finish_epoch({})
    while not run.finished:
        run.finish_epoch(run.train_epoch())
    _, first, last = tiny.history(tmp_path)
    assert last["hinges"] < first["hinges"]
    assert last["negative_margin"] != first["negative_margin"]
    assert 0 < last["positive_margin"] <= 1 / 8

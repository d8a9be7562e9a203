import math

import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from tests.support import unit_vectors, write_market
from tests.training import tiny
from training.compute.encoder import Embeddings
from training.pipeline import begin


@pytest.fixture(scope="module")
def mixing(market, tmp_path_factory):
    root = tmp_path_factory.mktemp("mixing")
    data = [market, write_market(root / "site", 16, 0)]
    return lambda *changes: begin(
        tiny.recipe("default", *changes), data, [], root / "run", tiny.ALONE
    )


def test_the_loss_against_loops(mixing):
    run = mixing()
    people, centres = run.data.people, run.method.centres.detach().numpy()
    rows = np.hstack([people.rows[person][:2] for person in (0, 1, -1, -2)])
    vectors, labels = unit_vectors(8, 24), people.labels[rows]
    softmax, triplet = [], []
    for vector, label in zip(vectors, labels, strict=True):
        logits = {
            c: 20 * (vector @ centre / np.linalg.norm(centre) - 0.2 * (c == label))
            for c, centre in enumerate(centres)
            if people.sets[c] == people.sets[label]
        }
        total = math.log(sum(map(math.exp, logits.values())))
        softmax.append(total - 0.9 * logits[label] - 0.1 * np.mean(list(logits.values())))
        gap = max(vectors[labels != label] @ vector) - min(vectors[labels == label] @ vector)
        triplet.append(math.log1p(math.exp(20 * gap)) / 4)
    values = run.method(Embeddings(torch.from_numpy(vectors)), rows)
    assert values["loss"].item() == pytest.approx(np.mean(softmax) + np.mean(triplet), rel=1e-5)


def test_weights_set_how_often_a_set_is_drawn(mixing):
    def share(*changes):
        run, rng = mixing(*changes), np.random.default_rng(0)
        rows = np.hstack([batch for _ in range(20) for batch in run.method.batches(1, rng)])
        return run.data.people.sets[run.data.people.labels[rows]].mean()

    assert share() == pytest.approx(0.5, abs=0.1)
    assert share("weights.site=4") == pytest.approx(0.8, abs=0.1)
    with pytest.raises(ReidError, match=r"weights\.sight names no set; they are drawn, site"):
        mixing("weights.sight=4")

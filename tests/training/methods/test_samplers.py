from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.support import unit_vectors
from tests.training.tiny import ALONE
from training.compute import encoder
from training.compute.encoder import Embeddings
from training.methods.samplers import Sampling, neighbour_graph


def table_encoder(vectors):
    """A real encoder, whose pictures are their own embeddings."""
    pictures = SimpleNamespace(
        tensors=lambda batches, _: (torch.tensor(vectors[b]) for b in batches)
    )
    return encoder.Encoder(torch.nn.Identity(), pictures, torch.float32, ALONE)


def city_block(a, b):
    return -torch.cdist(a.vectors, b.vectors, p=1)


def cosine(a, b):
    return a.vectors @ b.vectors.T


def opposite(a, b):
    """Nobody is their own nearest by this one."""
    return -cosine(a, b)


@pytest.mark.parametrize("similarity", [cosine, city_block, opposite])
def test_a_batch_is_a_person_and_their_nearest_by_any_similarity(similarity, monkeypatch):
    monkeypatch.setattr(encoder, "PAIRS_AT_ONCE", 100)
    people = unit_vectors(30, 8)
    rows = np.split(np.arange(90), 30)
    batches = Sampling(people=5, pictures=2).sample(
        rows, table_encoder(people.repeat(3, axis=0)), similarity, np.random.default_rng(0)
    )
    features = Embeddings(torch.from_numpy(people))
    anchors = [batch[0] // 3 for batch in batches]
    assert anchors != sorted(anchors) == list(range(30))
    for anchor, batch in zip(anchors, batches, strict=True):
        scores = similarity(features[anchor : anchor + 1], features)[0]
        others = sorted(set(range(30)) - {anchor}, key=lambda other: -scores[other])
        assert (batch // 3).tolist() == np.repeat([anchor, *others[:4]], 2).tolist()


def test_the_graph_of_8000_people_is_built_a_few_rows_at_a_time():
    vectors, sizes = unit_vectors(8000, 4), []

    def counted(a, b):
        sizes.append(len(a) * len(b))
        return cosine(a, b)

    rows, rng = np.arange(8000)[:, None], np.random.default_rng(0)
    graph = neighbour_graph(rows, 31, table_encoder(vectors), counted, rng)
    assert (sum(sizes), np.shape(graph)) == (8000**2, (8000, 31))
    assert max(sizes) <= encoder.PAIRS_AT_ONCE
    for person in (0, 4321, 7999):
        assert set(graph[person]) == set(np.argsort(-vectors @ vectors[person])[1:32])


def test_pk_draws_different_people_for_as_many_steps():
    rows, rng = np.split(np.arange(90), 30), np.random.default_rng(0)
    people = np.array(Sampling(sampler="pk", people=5).sample(rows, None, None, rng)) // 3
    assert people.shape == (30, 10)
    assert (people[:, ::2] == people[:, 1::2]).all()
    assert {len(set(batch)) for batch in people} == {5}
    assert len(Sampling(sampler="pk", steps=7).sample(rows, None, None, rng)) == 7

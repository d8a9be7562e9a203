import itertools
import math

import numpy as np
import pytest
import torch
from scipy import sparse

from reid_sdk.datasets import Sample
from reid_sdk.matching.nearest import unit
from tests.support import unit_vectors
from training.methods.mcrn.clusters import OUTLIER, Clustering, dbscan
from training.methods.mcrn.contrast import Contrast
from training.methods.mcrn.memory import MOST_ENUMERATED, Memory, hungarian

SOURCE, TARGET = range(5), range(5, 15)


def tensor(count, *shape, seed=0):
    return torch.from_numpy(unit_vectors(count, 6, seed)).double().view(*shape, 6)


@pytest.mark.parametrize("k", [MOST_ENUMERATED, MOST_ENUMERATED + 1])
def test_few_or_many_centroids_find_a_planted_matching(k):
    planted = torch.rand(5, k).argsort(dim=1)
    assert hungarian(torch.eye(k)[planted] + 0.1 * torch.rand(5, k, k)).equal(planted)


@pytest.mark.parametrize("k", [4, 2, 1])
def test_the_memory_against_every_matching(k):
    vectors, labels = tensor(12, 12), torch.arange(12) % 3
    memory = Memory(vectors, labels, k, momentum=0.2)
    expected = np.array([[unit(vectors[labels == c].mean(0).numpy())] * k for c in range(3)])
    np.testing.assert_allclose(memory.centroids, expected)
    memory.centroids = tensor(3 * k, 3, k, seed=9)  # so that no two matchings tie
    expected = memory.centroids.numpy().copy()
    for seed in range(1, 4):
        queries, classes = tensor(8, 2, 4, seed=seed), [2, 0]
        memory.update(queries, torch.tensor(classes))
        for c, own in zip(classes, queries.numpy(), strict=True):
            for group in own.reshape(-1, k, 6):
                best = max(itertools.permutations(group), key=lambda q: np.sum(expected[c] * q))
                expected[c] = unit(0.2 * expected[c] + 0.8 * np.array(best))
        np.testing.assert_allclose(memory.centroids, expected)


def slow_loss(settings, query, label, centroids, domain):
    own = sorted((query @ c for c in centroids[label]), reverse=True)
    positive = {"most": own[0], "middle": own[1], "least": own[3]}[settings.positive]
    classes = [c for c in (domain if settings.scope == "dscl" else range(15)) if c != label]
    negatives = [centroids[c].sum(0) / centroids[c].sum(0).norm() for c in classes]
    if settings.negatives == "all":
        negatives = [centroid for c in classes for centroid in centroids[c]]
    if domain is TARGET and settings.synthesis != "none":
        hard = sorted(negatives, key=lambda n: -(query @ n))[:4]
        for h in hard:
            partner = max((other for other in hard if other is not h), key=lambda n: h @ n)
            one, two = (h, partner) if settings.synthesis == "soni" else (query.detach(), hard[0])
            negatives.append((3 * one + 7 * two) / (3 * one + 7 * two).norm())
    terms = [torch.exp(value / 0.05) for value in (positive, *(query @ n for n in negatives))]
    return -torch.log(terms[0] / sum(terms))


@pytest.mark.parametrize("domain", [SOURCE, TARGET])
@pytest.mark.parametrize(
    "ablation",
    [
        {},
        {"positive": "most"},
        {"positive": "least"},
        {"negatives": "all"},
        {"scope": "ucl"},
        {"scope": "ucl", "negatives": "all"},
        {"synthesis": "none"},
        {"synthesis": "qnni"},
    ],
    ids=str,
)
def test_the_loss_and_its_gradient_against_loops(ablation, domain):
    settings = Contrast(hard_share=0.4, beta=(0.3, 0.3), **ablation)
    centroids, queries = tensor(60, 15, 4), tensor(4, 4, seed=1).requires_grad_()
    labels = torch.tensor([domain[0], domain[0], domain[2], domain[-1]])
    rng = np.random.default_rng(0) if domain is TARGET else None
    losses = settings.losses(queries, labels, centroids, domain, rng)
    pairs = zip(queries, labels.tolist(), strict=True)
    expected = torch.stack([slow_loss(settings, *pair, centroids, domain) for pair in pairs])
    torch.testing.assert_close(losses, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v.sum(), queries) for v in (losses, expected)))


def test_soni_makes_a_negative_harder_than_both_parents():
    query, hard = torch.tensor([[1.0, 0]]), torch.tensor([[[0.8, 0.6], [0.8, -0.6]]])
    mixed = Contrast().synthesise(query, hard, np.random.default_rng(0))
    assert (mixed @ query[0]).min() > 0.9


def test_rnni_mixes_two_different_members_by_a_share_in_its_range():
    hard = torch.eye(3).expand(200, 3, 3)
    mixed = Contrast(synthesis="rnni").synthesise(hard[:, 0], hard, np.random.default_rng(0))
    shares, members = (mixed / mixed.sum(dim=2, keepdim=True)).flatten(0, 1).sort(dim=1)
    assert not shares[:, 0].any()
    assert (shares[:, 1].min(), shares[:, 1].max()) == pytest.approx((0.2, 0.5), abs=0.01)
    assert len(members.unique(dim=0)) == math.perm(3, 2)


@pytest.mark.parametrize("seed", range(8))
def test_dbscan_against_its_definition(seed):
    points = np.random.default_rng(seed).random((60, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    near = distances <= 0.12
    labels = dbscan(sparse.csr_matrix((distances[near], near.nonzero())), 4)
    core = near.sum(axis=1) >= 4
    reach = np.linalg.matrix_power(near[core][:, core], 60)
    assert ((labels[core, None] == labels[core]) == reach).all()
    assert set(labels[core]) == set(range(labels.max() + 1))
    for point in np.flatnonzero(~core):
        nearest = np.flatnonzero(core)[distances[point, core].argmin()]
        assert labels[point] == (labels[nearest] if near[point, nearest] else OUTLIER)


def test_camera_normalisation_joins_people_across_cameras():
    people, cameras = np.arange(480) // 12, np.arange(480) % 2
    signal = unit_vectors(40, 64)[people] + 0.8 * unit_vectors(480, 64, 1)
    vectors = unit(signal + 0.7 * unit_vectors(2, 64, 2)[cameras])
    target = [Sample(None, None, str(camera)) for camera in cameras]

    def count(**options):
        return Clustering(k1=6, k2=2, eps=0.7, **options)(vectors, target).max() + 1

    assert count(camera_normalisation=True) < 50 < 70 < count()

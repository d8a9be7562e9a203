from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk import ReidError
from reid_sdk.datasets import Sample
from reid_sdk.evaluation.ranking import score_ranking


def samples(side, people, cameras):
    return [
        Sample(Path(f"{side}{n}"), p, c)
        for n, (p, c) in enumerate(zip(people, cameras, strict=True))
    ]


@given(st.integers(0, 10**6))
def test_scores_equal_a_walk_down_each_ranking(seed):
    rng = np.random.default_rng(seed)
    queries = samples("q", rng.choice(list("abcd"), 12), rng.choice(list("xyz"), 12))
    gallery = samples("g", rng.choice([*"abce", None], 60), rng.choice(list("xyz"), 60))
    scores = rng.random((12, 60))
    firsts, precisions = [], []
    for query, row in zip(queries, scores, strict=True):
        ranked = [gallery[at] for at in np.argsort(-row) if gallery[at][1:] != query[1:]]
        hits = [rank for rank, other in enumerate(ranked, 1) if other.person == query.person]
        if hits:
            firsts.append(hits[0])
            precisions.append(sum(n / rank for n, rank in enumerate(hits, 1)) / len(hits))
    result = score_ranking(scores.__getitem__, queries, gallery)
    assert result.queries == len(firsts)
    assert result.mean_ap == pytest.approx(100 * np.mean(precisions))
    assert result.cmc == pytest.approx([100 * np.mean(np.array(firsts) <= k) for k in range(1, 51)])


def test_on_one_camera_a_query_ignores_only_itself_and_ties_earn_nothing():
    everyone = samples("g", "aabb", "xxxx")
    result = score_ranking(np.eye(4).__getitem__, everyone, everyone)
    assert (result.rank1, result.mean_ap) == (0, pytest.approx(100 / 3))


def test_nothing_to_find_is_an_error():
    everyone = samples("g", "aabb", "xxyy")
    with pytest.raises(ReidError, match="another camera"):
        score_ranking(np.eye(4).__getitem__, everyone, everyone)

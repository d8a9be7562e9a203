"""The engine's formulas, against slow and plain computations."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage

from reid_sdk.cameras import TrackerSettings, clustering, motion
from reid_sdk.cameras.appearance import SiteStatistics
from reid_sdk.cameras.table import TrackletTable
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.matching.nearest import unit

SEEDS = st.integers(0, 10**6)


def walker(number, start, end, left, speed, camera="a"):
    tracklet = Tracklet(number, camera, 0, start, start, frame_size=(1000, 600), total=np.ones(2))
    for time in np.linspace(start, end, 11):
        x = left + speed * (time - start)
        tracklet.extend(time, [x, 200, x + 40, 300])
    return tracklet


def ratios_of(*tracklets):
    table = TrackletTable(2)
    for tracklet in tracklets:
        table.put(tracklet)
    pairs = motion.continuations(table.columns, np.arange(len(table)), TrackerSettings())
    return {(a, b): ratio for a, b, ratio in zip(*pairs, strict=True)}


def test_kinematics_recover_a_steady_walk():
    ends, travel = walker(1, 1e9, 1e9 + 2, 100, 50).kinematics()
    assert ends == pytest.approx(np.array([[120, 250, 100, 50, 0], [220, 250, 100, 50, 0]]), abs=2)
    assert travel == pytest.approx(1)


def test_someone_reappears_on_their_course_and_in_their_camera():
    ratios = ratios_of(
        walker(0, 0, 2, 300, 50),
        walker(1, 3, 5, 450, 50),
        walker(2, 3, 5, 300, -50),
        walker(3, 3, 5, 450, 50, camera="b"),
        walker(4, 20, 22, 450, 50),
    )
    assert set(ratios) <= {(0, 1), (0, 2)}
    assert ratios[0, 1] > max(1, 3 * ratios[0, 2])


def test_one_who_walks_out_is_not_the_next_to_walk_in():
    edge = ratios_of(walker(0, 0, 2, 860, 50), walker(1, 3, 5, 960, -50))
    middle = ratios_of(walker(0, 0, 2, 460, 50), walker(1, 3, 5, 560, -50))
    assert edge.get((0, 1), 0) < middle[0, 1] / 20


def test_nor_if_both_boxes_are_whole_and_one_frame_apart():
    edge = ratios_of(walker(0, 0, 2, 760, 100), walker(1, 2.1, 4, 960, -100))
    onwards = ratios_of(walker(0, 0, 2, 700, 100), walker(1, 2.1, 2.5, 910, 100))
    assert edge.get((0, 1), 0) < 0.5 < 10 < onwards[0, 1]


@given(SEEDS)
def test_belief_propagation_is_exact_where_rivals_form_no_loop(seed):
    before, after = np.array([0, 0, 1, 1, 2]), np.array([3, 4, 4, 5, 5])
    ratios, looks = np.random.default_rng(seed).uniform(0.1, 3, (2, 5))
    _, beliefs = motion.compete(motion.Continuations(before, after, ratios), looks)
    total, sums = 0.0, np.zeros(5)
    for chosen in (list(one) for size in range(4) for one in combinations(range(5), size)):
        if len({*before[chosen], *after[chosen]}) == 2 * len(chosen):
            total += (weight := np.prod(ratios[chosen] * np.exp(looks[chosen])))
            sums[chosen] += weight
    assert beliefs == pytest.approx(sums / total)


def graph_of(vectors, overlaps=None):
    size, settings = len(vectors), TrackerSettings(renormalise=0, half_reliable=1e-9)
    no, zeros = np.zeros(size, bool), np.zeros((size, size), np.float32)
    overlaps = zeros if overlaps is None else overlaps
    evidence = dict.fromkeys(("in_view", "arrivals"), np.zeros(size))
    return clustering.Graph(
        *(
            settings,
            0.0,
            0.5,
            np.inf,
            vectors.astype(np.float32),
            np.full(size, 0.4),
            np.ones(size),
        ),
        *(~no, ~no, no, no),
        spans=np.zeros((size, 2)),
        cameras=np.zeros(size, int),
        motion=zeros,
        overlaps=overlaps,
        **evidence,
    )


def lookalikes(seed, size=30):
    rng = np.random.default_rng(seed)
    return unit(rng.normal(size=(4, 8))[rng.integers(4, size=size)] + rng.normal(size=(size, 8)))


@given(SEEDS)
def test_with_appearance_alone_merging_is_average_linkage(seed):
    vectors = lookalikes(seed)
    ours = clustering._agglomerate(graph_of(vectors), np.arange(len(vectors)), 0)
    theirs = fcluster(linkage(vectors, "average", "cosine"), 1 - 0.4, "distance")
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


@given(SEEDS)
def test_no_cluster_holds_two_tracklets_that_conflict(seed):
    overlaps = np.triu(np.random.default_rng(seed).random((30, 30)) < 0.1, 1) * np.float32(0.05)
    labels = clustering.cluster(graph_of(lookalikes(seed), overlaps + overlaps.T), np.full(30, -1))
    assert not (labels[:, None] == labels)[overlaps > 0].any()
    assert 1 < len(set(labels)) < 25


def test_a_fixture_is_no_person_once_whoever_was_mistaken_for_it_has_left():
    angles, overlaps = np.radians([0, -35, 25, 55]), np.zeros((4, 4), np.float32)
    overlaps[1, 2:] = overlaps[2:, 1] = 5
    graph = graph_of(np.column_stack([np.cos(angles), np.sin(angles)]), overlaps)
    graph = replace(graph, seconds=np.array([4.0, 5, 9, 9]), lively=np.arange(4) < 2)
    walker, again, *fixture = clustering.cluster(graph, np.full(4, -1))
    assert walker == again >= 0
    assert fixture == [-1, -1]


@pytest.mark.parametrize(("cosine", "people"), [(0.3, 1), (0.0, 2)])
def test_never_meeting_all_day_joins_only_those_who_look_somewhat_alike(cosine, people):
    graph = graph_of(np.array([[1, 0], [cosine, np.sqrt(1 - cosine**2)]]))
    day = {"spans": np.tile([0, 3e4], (2, 1)), "in_view": np.full(2, 1e4)}
    graph = replace(graph, arrivals=np.full(2, 50.0), **day)
    assert len(set(clustering._agglomerate(graph, np.arange(2), 0))) == people


def test_pieces_of_someone_are_shared_out_though_a_wrong_one_keeps_them_from_merging():
    vectors = unit(np.array([[1, 0, 0], [0, 1, 0], [1, 0, 1], [1, 0, 1], [0.5, 1, 1]]))
    overlaps = np.zeros((5, 5), np.float32)
    overlaps[0, 4] = overlaps[4, 0] = overlaps[1, 2] = overlaps[2, 1] = 1
    graph = replace(graph_of(vectors, overlaps), seconds=np.array([9.0, 9, 1, 1, 1]))
    graph, labels = replace(graph, in_view=graph.seconds), np.array([0, 1, 2, 2, 2])
    assert clustering.reassign(graph, labels, np.arange(5)).tolist() == [0, 1, 2, 2, 2]
    assert clustering.dissolve(graph, labels).tolist() == [0, 1, 0, 0, 1]
    glimpsed = replace(graph, seconds=np.array([2.0, 2, 1, 1, 1]))
    assert clustering.dissolve(glimpsed, labels).tolist()[2:] == [2, 2, 2]


@pytest.mark.parametrize(
    ("others_stay", "cosine", "state", "joins"),
    [
        (60, 0.42, None, True),
        (60, 0.38, None, False),  # no likelier than a stranger
        (6, 0.42, None, False),  # as on a street
        (60, 0.42, "open", False),
        (60, 0.42, "frozen", False),
        (60, 0.42, "overlaps", False),
    ],
)
def test_a_stay_that_is_brief_for_its_site_needs_less_likeness(others_stay, cosine, state, joins):
    vectors = np.array([[1, 0, 0], [0, 1, 0], [cosine, 0, np.sqrt(1 - cosine**2)]])
    seconds, brief = np.array([others_stay, others_stay, 2.0]), np.arange(3) == 2
    states = {"open": brief, "frozen": brief, "overlaps": np.eye(3)[::-1]}
    graph = replace(graph_of(vectors), prior=-2.0, seconds=seconds, in_view=seconds)
    graph = replace(graph, **{state: states[state]}) if state else graph
    assert clustering.dissolve(graph, np.arange(3)).tolist() == [0, 1, 0 if joins else 2]


@pytest.mark.parametrize("people", [1, 2, 40])
def test_what_all_strangers_share_is_taken_out_however_few_they_are(people):
    """A model whose strangers score 0.6, and whose pictures of one person score 0.8."""
    rng, labels = np.random.default_rng(0), np.arange(people).repeat(10)
    shared, own, noise = (unit(rng.normal(size=(n, 2000))) for n in (1, people, len(labels)))
    vectors = unit(0.6**0.5 * shared + 0.2**0.5 * (own[labels] + noise)).astype(np.float32)
    statistics, cameras = SiteStatistics(2000, 0.6, TrackerSettings()), np.zeros_like(labels)
    statistics.fit(vectors, np.ones(len(labels)), cameras, labels)
    normalised = statistics.normalise(vectors, cameras)
    scores, same = normalised @ normalised.T, labels[:, None] == labels
    assert scores[same & ~np.eye(len(labels), dtype=bool)] == pytest.approx(0.5, abs=0.08)
    assert scores[~same] == pytest.approx(0, abs=0.1)

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.gallery import Match, NewEntry
from reid_sdk.gallery.held_rows import Vectors
from reid_sdk.gallery.sightings import find_sightings
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import judge_of
from reid_sdk.matching.person_verdicts import LIKELY, Candidates, judge_people
from tests.reid_sdk.matching.test_open_set import calibrated, pictures


def match(entry, person, score, first):
    labels = entry, person, None, "indexed", None, None, "v.mp4", first, None, None
    return Match(*labels, score, score >= 0.7, first=first, last=first + 5, needed=0.7)


def test_a_person_brings_their_other_appearances_but_not_someone_seen_beside_them():
    ranked = [
        match(1, 1, 0.9, 50),
        match(2, 2, 0.8, 12),  # beside entry 6
        match(3, 3, 0.75, 30),
        match(4, 4, 0.68, 70),
        match(5, 5, 0.4, 80),
        match(6, 1, 0.3, 10),
    ]

    def best(count, where):
        return [m for m in ranked if where is None or m.person in where.people][:count]

    found = find_sightings(best, {}, None, 100)
    assert [(m.entry, m.confident) for m in found.matches] == [(6, True), (3, True), (1, True)]
    assert [m.entry for m in found.near] == [4]
    assert found.complete
    assert not find_sightings(best, {}, None, 2).complete


@pytest.fixture
def alike():
    """A gallery of ten people who dress alike, with three appearances each, and crops of 60."""
    crops = pictures(60, 25, seed=3, noise=1.2)
    coats = np.eye(256)[-2:][np.arange(60) % 2]  # in one of two uniforms
    crops = unit(crops + 0.9 * coats[:, None] + 0.5 * np.eye(256)[-3]).astype(np.float32)
    means = crops[:10, 1:].reshape(10, 3, 8, -1).mean(axis=2)
    with Gallery(None, calibrated(1)) as gallery:
        gallery.write_people(
            [
                [NewEntry(m, kind="indexed", crops=8, agreement=np.linalg.norm(m)) for m in own]
                for own in means
            ]
        )
        yield gallery, crops[:, 0]


def test_people_who_dress_alike_are_told_apart_by_what_the_others_lack(alike):
    gallery, crops = alike
    found = [gallery.sightings(crop).matches for crop in crops]
    own = [[m.person for m in matches] == [at + 1] * 3 for at, matches in enumerate(found[:10])]
    assert sum(own) >= 9


def test_a_likely_person_is_offered_but_not_listed():
    ranked = [match(1, 1, 0.65, 50), match(2, 2, 0.64, 30), match(3, 1, 0.3, 10)]
    found = find_sightings(lambda *_: ranked, {1: "likely", 2: "likely"}, None, 100)
    assert (found.matches, [m.entry for m in found.near]) == ([], [1, 3, 2])
    found = find_sightings(lambda *_: ranked, {1: "unlikely"}, None, 9)
    assert [m.entry for m in found.near] == [1, 2]


@pytest.mark.parametrize("each", [0, 20])
def test_strangers_are_confident_and_likely_at_no_more_than_their_rates(each):
    crops, judge = pictures(312, 20, seed=4, bias=1.0), judge_of(calibrated(1).manifest)
    people = Candidates(dict(enumerate(crops[:12, :1])), 12)
    views = Candidates(dict(enumerate(crops[:12])) if each else {}, 12 * each)
    found = [{*judge_people(judge, c, people, views, 0.05).values()} for c in crops[12:, 0]]
    assert np.mean(["confident" in one for one in found]) <= 0.05
    assert 0 < np.mean([one != {"unlikely"} for one in found]) <= LIKELY * 0.05


def test_strangers_who_share_a_pose_with_someones_view_keep_to_the_rate():
    poses = np.eye(256)[100:104][np.random.default_rng(0).integers(4, size=(212, 20))]
    crops, judge = unit(pictures(212, 20, seed=7) + 0.9 * poses), judge_of(calibrated(1).manifest)
    people = Candidates(dict(enumerate(crops[:12].mean(axis=1, keepdims=True))), 12)
    views = Candidates(dict(enumerate(crops[:12])), 240)
    found = [judge_people(judge, crop, people, views, 0.05) for crop in crops[12:, 0]]
    assert np.mean(["confident" in one.values() for one in found]) <= 0.05


@pytest.mark.parametrize("kept", [False, True])
def test_a_pose_that_the_mean_blurs_away_is_found_by_its_view(kept):
    views = pictures(10, 30, seed=5, noise=12)
    screenshots = unit(views[:, 7] + 0.6 * pictures(10, 1, seed=6)[:, 0])
    with Gallery(None, calibrated(1)) as gallery:
        gallery.new_people(
            [
                NewEntry(
                    mean,
                    kind="indexed",
                    agreement=np.linalg.norm(mean),
                    views=own if kept else None,
                )
                for own, mean in zip(views, views.mean(axis=1), strict=True)
            ]
        )
        found = [[m.person for m in gallery.sightings(one).matches] for one in screenshots]
    right = sum(people == [at] for at, people in enumerate(found, 1))
    assert right == 10 if kept else right < 5


def test_sightings_keep_to_the_filter_and_take_one_query(alike):
    gallery, crops = alike
    found = gallery.sightings(crops[0], where=Filter(people=range(2, 11)))
    assert all(match.person != 1 for match in found.matches)
    assert gallery.sightings(crops[0], where=Filter(kinds="enrolled")).matches == []
    assert gallery.sightings(np.zeros(256)).matches == []
    with pytest.raises(ReidError, match="one embedding"):
        gallery.sightings(crops[:2])


def test_a_filter_lists_less_but_still_knows_the_person(alike):
    gallery, crops = alike
    alone = [gallery.sightings(crops[at], where=Filter(people=[at + 1])) for at in range(10)]
    assert sum(len(found.matches) == 3 for found in alone) >= 9


def test_someone_seen_beside_a_match_is_not_offered():
    ranked = [
        match(1, 1, 0.9, 50),
        match(2, 2, 0.68, 10),
        match(3, 3, 0.67, 20),
        match(4, 2, 0.2, 52),
    ]

    def best(count, where):
        return [m for m in ranked if where is None or m.person in where.people]

    assert [m.entry for m in find_sightings(best, {}, None, 100).near] == [3]


def test_rescoring_moves_the_threshold_with_the_score(alike):
    gallery, crops = alike
    [plain], [reranked] = (gallery.search(crops[20], 30, rerank=how) for how in (False, True))
    short = {m.entry: m.needed - m.score for m in plain}
    assert {m.entry: m.needed - m.score for m in reranked} == pytest.approx(short, abs=1e-6)
    assert [m.score for m in plain] != pytest.approx([m.score for m in reranked])


def test_an_entry_that_only_just_passes_is_offered_if_its_person_failed(alike, monkeypatch):
    gallery, crops = alike
    verdicts = dict.fromkeys(range(1, 11), "likely")
    monkeypatch.setattr(gallery, "judge_people", lambda *_, **__: verdicts)
    queries = unit(crops[0] + np.linspace(0, 4, 40)[:, None] * np.eye(256)[-9])
    passing = [query for query in queries if gallery.search(query, 1)[0][0].confident]
    clear, marginal = gallery.sightings(passing[0]), gallery.sightings(passing[-1])
    assert 1 in {m.person for m in clear.matches}
    assert marginal.matches == []
    assert (marginal.near[0].person, marginal.near[0].reason) == (1, "low score")
    assert marginal.near[0].score < marginal.near[0].needed


def test_one_person_under_many_ids_is_found_under_all_of_them():
    crops = pictures(1, 7, seed=0)[0]
    with Gallery(None, calibrated(1)) as gallery:
        gallery.new_people([NewEntry(crop, kind="indexed") for crop in crops[1:]])
        assert len(gallery.sightings(crops[0]).matches) == 6


def test_a_persons_entries_are_listed_without_ranking_everyone_elses(alike, monkeypatch):
    def counting(self, queries, k, nearest=Vectors.nearest):
        ranked.append(len(self.ids))
        return nearest(self, queries, k)

    (gallery, crops), ranked = alike, []
    monkeypatch.setattr(Vectors, "nearest", counting)
    [found] = gallery.search(crops[0], 1000, where=Filter(people=[2]))
    assert ([match.person for match in found], ranked) == ([2] * 3, [3])

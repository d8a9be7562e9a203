import numpy as np
import pytest

from reid_sdk import Gallery, ReidError
from reid_sdk.gallery import NewEntry
from reid_sdk.investigation import Inquiry
from reid_sdk.investigation.ranking import REPULSION, by_person
from tests.serving.support import fingerprint_model
from tests.support import unit_vectors


@pytest.fixture
def gallery():
    with Gallery(None, fingerprint_model()) as gallery:
        yield gallery


def entries_of(matches):
    return [match.entry for match in matches]


@pytest.mark.parametrize("seed", range(3))
def test_marks_rank_as_rocchios_query_does_and_rejections_change_no_verdict(gallery, seed):
    query = unit_vectors(1, 96, seed + 9)[0]
    gallery.add(None, unit_vectors(60, 96, seed) + (np.arange(60)[:, None] > 54) * 3 * query)
    held = gallery.vectors(range(1, 61))
    pooled = query + held[3] + held[58]
    scores = held @ (pooled / np.linalg.norm(pooled) - REPULSION * held[[10, 57]].mean(axis=0))
    expected = [at + 1 for at in np.argsort(-scores) if at not in (3, 58, 10, 57)]
    found = Inquiry(gallery, query, confirmed=[4, 59], rejected=[11, 58]).matches(60)
    assert entries_of(found) == expected
    before = Inquiry(gallery, query, confirmed=[4, 59]).matches(60)
    confident = {match.entry for match in found if match.confident}
    assert confident == {match.entry for match in before if match.confident} - {11, 58} != set()
    assert all(match.confident == (match.score >= match.needed) for match in found)


def test_a_rejection_brings_up_what_lay_past_k_and_one_that_was_erased_is_passed_over(gallery):
    coat, bag, hat = np.eye(96)[:3]
    gallery.add(None, [coat + 0.9 * bag] * 20 + [coat + hat])
    assert entries_of(Inquiry(gallery, coat, rejected=[1, 99]).matches(1)) == [21]
    for marks, cause in [({}, "give a picture"), ({"confirmed": [1], "rejected": [1]}, "both")]:
        with pytest.raises(ReidError, match=cause):
            Inquiry(gallery, **marks)


def test_an_appearance_as_the_query_is_judged_as_the_pool_that_it_is(gallery):
    vectors = unit_vectors(9, 96)
    gallery.write([NewEntry(vector, kind="indexed", agreement=0.6) for vector in vectors])
    [match] = Inquiry(gallery, confirmed=[1]).matches(1)
    [[_, pooled]] = gallery.search(vectors[0], 2, agreement=0.6)
    assert match.needed == pytest.approx(pooled.needed)


def test_sightings_follow_a_confirmed_entrys_person_and_leave_out_the_rejected(gallery):
    vectors = unit_vectors(5, 96)
    seen = [NewEntry(vector, kind="indexed", time=9 - at) for at, vector in enumerate(vectors)]
    gallery.write_people([seen[:3], seen[3:]])
    inquiry = Inquiry(gallery, confirmed=[1], rejected=[2])
    assert entries_of(inquiry.sightings().matches) == [3, 1]


def test_whoever_stood_beside_a_confirmed_match_is_not_confident(gallery):
    [coat] = unit_vectors(1, 96)

    def seen(*starts):
        return [
            NewEntry(coat, kind="indexed", source="/a.mp4", offset=at, first=at, last=at + 5)
            for at in starts
        ]

    gallery.write_people([seen(0), seen(2, 50), seen(20)])
    gallery.add(None, unit_vectors(30, 96, 1))
    for confirmed, confident in [([], [1, 4]), ([1], [4]), ([4], [1])]:
        found = Inquiry(gallery, coat, confirmed=confirmed).matches()
        assert [match.entry for match in found if match.confident] == confident


def test_each_persons_best_from_each_camera_come_first(gallery):
    query, other = np.eye(96)[:2]
    names = ["Ana", None, "Ana", "Bo", "Ana", None]
    gallery.add(names, [query + at * other for at in range(6)], cameras=[*"aaaaba"])
    assert entries_of(by_person(Inquiry(gallery, query).matches())) == [1, 5, 3, 2, 4, 6]


def test_whoever_is_ruled_out_stays_so_among_other_cameras_best(gallery):
    coat, blur = unit_vectors(2, 96)

    def seen(camera, vector):
        return NewEntry(vector, None, "indexed", camera, source=camera, offset=0, first=0, last=5)

    double = [seen("a", coat + 0.1 * blur), seen("b", coat + 0.2 * blur)]
    gallery.write_people([[seen("a", coat)], double])
    gallery.add(None, unit_vectors(30, 96, 1))
    gallery.add("Bo", coat + 0.3 * blur, cameras="c")
    found = Inquiry(gallery, coat).matches(2, each_camera=1)
    assert [(m.camera, m.confident) for m in found[:3]] == [("a", True), ("a", False), ("b", False)]
    assert all(match.confident == (match.reason is None) for match in found)


def test_an_entry_that_goes_in_mid_search_is_passed_over(gallery, monkeypatch):
    def search_and_lose(*arguments, search=gallery.search, **options):
        found = search(*arguments, **options)
        gallery.remove([2])
        return found

    gallery.add(None, vectors := unit_vectors(3, 96))
    monkeypatch.setattr(gallery, "search", search_and_lose)
    assert entries_of(Inquiry(gallery, vectors[0], rejected=[3]).matches()) == [1]

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.gallery import Match, NewEntry
from reid_sdk.gallery.sightings import find_sightings
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import judge_of
from reid_sdk.matching.standings import LIKELY, standings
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
    found = find_sightings(lambda *_: ranked, {1: 0.05, 2: 0.1}, None, 100)
    assert (found.matches, [m.entry for m in found.near]) == ([], [1, 3, 2])
    assert [m.entry for m in find_sightings(lambda *_: ranked, {1: np.inf}, None, 9).near] == [1, 2]


def test_strangers_are_confident_and_likely_at_no_more_than_their_rates():
    crops = pictures(312, 1, seed=4, bias=1.0)[:, 0]
    judge, people = judge_of(calibrated(1).manifest), dict(enumerate(crops[:12]))
    best = np.array([min(standings(judge, c, people, 12, 0.05).values()) for c in crops[12:]])
    assert np.mean(best == 0) <= 0.05
    assert 0 < np.isfinite(best).mean() <= LIKELY * 0.05


def test_sightings_keep_to_the_filter_and_take_one_query(alike):
    gallery, crops = alike
    found = gallery.sightings(crops[0], where=Filter(people=range(2, 11)))
    assert all(match.person != 1 for match in found.matches)
    assert gallery.sightings(crops[0], where=Filter(kinds="enrolled")).matches == []
    assert gallery.sightings(np.zeros(256)).matches == []
    with pytest.raises(ReidError, match="one embedding"):
        gallery.sightings(crops[:2])


def test_one_person_under_many_ids_is_found_under_all_of_them():
    crops = pictures(1, 7, seed=0)[0]
    with Gallery(None, calibrated(1)) as gallery:
        gallery.new_people([NewEntry(crop, kind="indexed") for crop in crops[1:]])
        assert len(gallery.sightings(crops[0]).matches) == 6

from reid_sdk.gallery import Match
from reid_sdk.gallery.sightings import find_sightings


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

    found = find_sightings(best, None, 100)
    assert [(m.entry, m.confident) for m in found.matches] == [(6, True), (3, True), (1, True)]
    assert [m.entry for m in found.near] == [4]
    assert found.complete
    assert not find_sightings(best, None, 2).complete

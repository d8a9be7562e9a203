from dataclasses import replace

import numpy as np

from reid_sdk import Gallery
from reid_sdk.gallery import NewEntry, exclusion
from reid_sdk.gallery.sightings import find_sightings
from reid_sdk.matching.nearest import unit
from tests.reid_sdk.gallery.test_sightings import match
from tests.reid_sdk.matching.test_open_set import calibrated, pictures


def test_a_double_who_was_seen_beside_a_better_match_is_not_confident():
    crops = pictures(12, 2, seed=0)

    def seen(blur, first, look=crops[0, 0]):
        span = {"offset": first, "first": first, "last": first + 5}
        return NewEntry(unit(look + blur * np.eye(256)[99]), None, "indexed", source="v", **span)

    best, unlike = seen(0, 0), seen(0, 20, crops[1, 0])
    others = [[seen(0, 100, crop)] for crop in crops[2:, 0]]
    with Gallery(None, calibrated(1)) as gallery:
        gallery.write_people([[best, unlike], [seen(0.1, 22)], [seen(0.2, 40)], *others])
        [found] = gallery.search(crops[0, 0], 3)
    assert [(m.person, m.reason) for m in found] == [
        (1, None),
        (2, "someone else is nearer"),
        (3, None),
    ]


def test_an_appearance_is_compared_only_with_those_of_its_recording(monkeypatch):
    pairs = []
    monkeypatch.setattr(exclusion, "seen_together", lambda *pair: pairs.append(pair))
    ranked = [replace(match(at, 1 + at % 2, 0.9, 0), source=str(at // 2)) for at in range(40)]
    assert len(find_sightings(lambda *_: ranked, {}, None, 100).matches) == 40
    assert len(pairs) == 20

"""What holds on every store."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.errors import UnknownPersonError
from reid_sdk.gallery import NewEntry, Source, search
from tests.support import unit_vectors

VECTORS = unit_vectors(60)
NAMES = [f"p{n // 2}" for n in range(60)]


def found(gallery, vector, k=10, **options):
    return [match.entry for match in gallery.search(vector, k, **options)[0]]


def test_search_is_the_cosine_ranking(gallery):
    ids = np.array(gallery.add(NAMES, 3 * VECTORS))
    queries = VECTORS[:5] + 0.5 * VECTORS[5:10]
    for query, matches in zip(queries, gallery.search(queries, k=7), strict=True):
        cosines = VECTORS @ query / np.linalg.norm(query)
        best = np.argsort(-cosines)[:7]
        assert [m.entry for m in matches] == ids[best].tolist()
        assert [m.score for m in matches] == pytest.approx(cosines[best], abs=1e-5)
    assert len(gallery) == len(found(gallery, queries[0], k=1000)) == 60


def test_an_empty_gallery_and_a_zero_row_match_nobody(gallery):
    assert gallery.search(VECTORS[:2]) == [[], []]
    assert gallery.identify(VECTORS[0]) == [None]
    gallery.add(NAMES, VECTORS)
    assert gallery.search(np.zeros(256)) == [[]]
    assert gallery.identify(np.zeros(256)) == [None]
    assert gallery.search([]) == []


def test_every_field_survives_reopening(gallery, location):
    when = datetime(2026, 5, 1, 14, 30, tzinfo=timezone(timedelta(hours=2)))
    name = "Zoë 李'; DROP TABLE people; -- %s ?"
    entry = NewEntry(
        VECTORS[0], name, "tracked", "door", when, "/v.mp4", 0.0, (1, 2, 3.5, 4), b"\0j"
    )
    [id_] = gallery.write([entry])
    with Gallery(location) as again:
        [[match]] = again.search(VECTORS[0])
        assert (match.entry, match.name, match.kind, match.camera) == (id_, name, "tracked", "door")
        assert (match.time, match.source, match.offset) == (when, "/v.mp4", 0.0)
        assert match.box == (1, 2, 3.5, 4)
        assert again.thumbnail(id_) == b"\0j"
        assert np.array_equal(again.vectors([id_])[0], VECTORS[0])


def test_one_name_however_it_is_typed(gallery):
    gallery.add(["Zo\u00eb", " Zoe\u0308 "], VECTORS[:2])
    assert [(p.name, p.entries) for p in gallery.people()] == [("Zoë", 2)]


def test_a_refused_write_changes_nothing(gallery):
    bad = VECTORS[:2].copy()
    bad[1, 0] = np.nan
    refusals = {
        "embedding 1 holds NaN": lambda: gallery.add(["a", "b"], bad),
        "all zeros": lambda: gallery.add(["a", "b"], [VECTORS[0], np.zeros(256)]),
        r"shape \(N, 256\)": lambda: gallery.add(["a"], np.ones((1, 8))),
        "1 names for 2": lambda: gallery.add(["a"], VECTORS[:2]),
        "1 to 256 characters": lambda: gallery.add(["a", " "], VECTORS[:2]),
        "control characters": lambda: gallery.add("a\0", VECTORS[0]),
        "no time zone": lambda: gallery.add("a", VECTORS[0], times=datetime(2026, 1, 1)),  # noqa: DTZ001
        "Unix seconds": lambda: gallery.add("a", VECTORS[0], times=1.7e12),
        "no person 7": lambda: gallery.add(["a", 7], VECTORS[:2]),
        "'12' is not the ID": lambda: gallery.erase("12"),
        "True is not the ID": lambda: gallery.erase([True, False]),
        "the kinds are enrolled": lambda: gallery.write([NewEntry(VECTORS[0], kind="seen")]),
        "'bo' is not the ID": lambda: gallery.entries(Filter(people=["bo"])),
        "the kinds are": lambda: gallery.entries(Filter(kinds="index")),
        "an age is": lambda: gallery.expire("30d"),
        "covers rates": lambda: gallery.identify(VECTORS[0], rate=None),
        "k must be": lambda: gallery.search(VECTORS[0], k=0),
    }
    for message, call in refusals.items():
        with pytest.raises(ReidError, match=message):
            call()
    assert (len(gallery), gallery.people()) == (0, [])


def test_filters_find_the_best_of_what_passes(gallery):
    cameras = ["rare" if n % 20 == 0 else "ab"[n % 2] for n in range(60)]
    times = [None if n == 30 else 1000 + n for n in range(60)]
    names = [name if n % 3 else None for n, name in enumerate(NAMES)]
    ids = np.array(gallery.add(names, VECTORS, cameras=cameras, times=times))
    rows = np.arange(60)
    cases = [
        (Filter(cameras="rare"), rows % 20 == 0),
        (Filter(cameras=["b"], since=1010), (rows % 2 == 1) & (rows >= 10)),
        (Filter(since=1020, until=1040), (rows >= 20) & (rows < 40) & (rows != 30)),
        (Filter(named=False), rows % 3 == 0),
        (Filter(cameras=[]), rows < 0),
    ]
    for where, passes in cases:
        expected = ids[passes][np.argsort(-VECTORS[passes] @ VECTORS[7])][:5]
        assert found(gallery, VECTORS[7], 5, where=where) == expected.tolist()
        assert [entry.entry for entry in gallery.entries(where)] == ids[passes].tolist()


def test_another_connection_sees_each_change_at_once(gallery, location):
    gallery.add(NAMES[:40], VECTORS[:40])
    with Gallery(location) as other:
        assert other.identify(VECTORS[50]) == [None]
        [late] = gallery.add("late", VECTORS[50])
        assert other.identify(VECTORS[50])[0].name == "late"
        gallery.rename("late", "later")
        assert other.identify(VECTORS[50])[0].name == "later"
        gallery.remove([late])
        assert late not in found(other, VECTORS[50], 100)
        gallery.forget("p0")
        assert other.identify(VECTORS[0]) == [None]
        assert len(found(other, VECTORS[0], 100)) == len(other) == 38


def test_ids_are_never_reused(gallery):
    [entry] = gallery.add("a", VECTORS[0])
    person = gallery.person("a").person
    gallery.forget(person)
    assert gallery.add("a", VECTORS[0]) > [entry]
    assert gallery.person("a").person > person


def test_rename_and_merge(gallery):
    [(stranger, _)] = gallery.new_people([NewEntry(VECTORS[2])])
    gallery.add(["a", "b"], VECTORS[:2])
    assert gallery.version == 2
    with pytest.raises(ReidError, match="another person has that name"):
        gallery.rename("a", "b")
    assert gallery.merge("a", into=stranger) == stranger
    assert [(p.name, p.entries) for p in gallery.people()] == [("a", 2), ("b", 1)]
    assert gallery.identify(VECTORS[2])[0].person == stranger


def test_identify_names_only_the_named(gallery):
    gallery.add(["a", None], VECTORS[:2])
    gallery.new_people([NewEntry(VECTORS[2])])
    assert [m and m.name for m in gallery.identify(VECTORS[:4])] == ["a", None, None, None]
    assert [matches[0].confident for matches in gallery.search(VECTORS[:4])] == [True] * 3 + [False]


def test_forget_lists_sources_and_keeps_everyone_else(gallery):
    gallery.write([NewEntry(v, n, source=f"/{n}.jpg") for v, n in zip(VECTORS, NAMES, strict=True)])
    erasure = gallery.forget("p3")
    assert (erasure.entries, erasure.people, erasure.sources) == (2, 1, ["/p3.jpg"])
    assert [m and m.name for m in gallery.identify(VECTORS)] == [
        n if n != "p3" else None for n in NAMES
    ]
    with pytest.raises(UnknownPersonError):
        gallery.forget("p3")


def test_forget_takes_an_indexed_copy_of_the_same_picture(gallery):
    places = [("ana", "/a.jpg", None), (None, "/a.jpg", None), ("ana", "/v", 1), (None, "/v", 2)]
    ids = gallery.write([NewEntry(VECTORS[0], who, source=s, offset=at) for who, s, at in places])
    gallery.forget("ana")
    assert found(gallery, VECTORS[0]) == ids[3:]


def test_rivals_are_found_behind_a_crowd_of_one_persons_entries(gallery, monkeypatch):
    monkeypatch.setattr(search, "WIDER", (40,))
    alike = VECTORS[0] + 0.3 * VECTORS  # so alike that nobody leads the others
    gallery.add("ana", alike[[1] * 50] + 0.1 * VECTORS[2])
    gallery.add(NAMES[20:], alike[20:])
    assert [m and m.name for m in gallery.identify(alike[2])] == [None]


def test_expiry_counts_from_when_an_entry_was_added(gallery):
    old = time.time() - 7200
    gallery.write(
        [
            NewEntry(VECTORS[0], "old", added=old),
            NewEntry(VECTORS[1], None, "indexed", added=old),
            NewEntry(VECTORS[2], "filmed long ago", time=0),
        ]
    )
    assert gallery.expire(0, Filter(added_until=1000)).entries == 0
    assert gallery.expire(3600, Filter(kinds="indexed")).entries == 1
    assert gallery.expire(timedelta(hours=1)).people == 1
    assert [person.name for person in gallery.people()] == ["filmed long ago"]


def test_a_changed_file_replaces_its_indexed_entries_alone(gallery):
    def index(vector, source):
        return gallery.write([NewEntry(vector, kind="indexed", source="/a")], [source])

    enrolled = gallery.write([NewEntry(VECTORS[0], "ana", source="/a")])
    index(VECTORS[1], Source("/a", 1, 1))
    assert index(VECTORS[1], Source("/a", 1, 1)) == []  # as when two processes index one folder
    latest = index(VECTORS[2], Source("/a", 1, 2**62))
    assert [entry.entry for entry in gallery.entries()] == enrolled + latest
    assert gallery.sources(["/a", "/b"]) == {"/a": Source("/a", 1, 2**62)}


def test_a_recording_can_be_given_its_start_later(gallery):
    gallery.write([NewEntry(VECTORS[0], kind="indexed", source="/v", offset=2.5)])
    gallery.indexer.relabel("/v", "door", 100)
    assert [(e.camera, e.time.timestamp()) for e in gallery.entries()] == [("door", 102.5)]
    gallery.indexer.relabel("/v", None, None)
    assert [(e.camera, e.time) for e in gallery.entries()] == [(None, None)]


def test_another_model_is_refused_by_name(gallery, location, model):
    with pytest.raises(ReidError, match=r"default \(space .*site \(space other"):
        Gallery(location, model.with_manifest(name="site", space="other"))


def test_a_gallery_opens_with_the_model_that_filled_it(location, model):
    Gallery(location, model.with_manifest(name="site", space="other")).close()
    with Gallery(location) as gallery:
        assert gallery.model.manifest.name == "site"


def test_threads_share_one_gallery(gallery):
    def add_and_find(n):
        [entry] = gallery.add(str(n), VECTORS[n])
        return found(gallery, VECTORS[n], 1) == [entry]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_find, range(24)))


def test_a_closed_gallery_says_so(gallery):
    gallery.close()
    with pytest.raises(ReidError, match="is closed"):
        len(gallery)


def test_numpys_integers_serve_as_ids(gallery):
    gallery.write([NewEntry(VECTORS[n], NAMES[2 * n], thumbnail=bytes([n])) for n in range(3)])
    one, two = np.arange(1, 3)
    assert gallery.thumbnail(two) == b"\1"
    assert [entry.entry for entry in gallery.entries(after=one, limit=one)] == [2]
    assert [person.name for person in gallery.people(after=one, limit=two)] == ["p1", "p2"]

"""Entries from video, their people and their files, on every store."""

import dataclasses

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.gallery import NewEntry, Source
from tests.support import unit_vectors

VECTORS = unit_vectors(20)
NOON = 1777636800
FILM = Source("/a.mp4", 9, 9, settings="detr, 5 fps", fingerprint="a")
PATH = np.array([[NOON + 0.04, 1, 2, 3, 4], [NOON + 9.96, 5, 6, 7, 8.1]])
POOLED = np.column_stack([PATH, [0.25, 1]])


def seen(n, who=None, **fields):
    """From 10 n seconds into the film, for eight."""
    span = {"offset": 10 * n + 2, "first": 10 * n, "last": 10 * n + 8}
    return NewEntry(VECTORS[n], who, "indexed", **({"source": FILM.path} | span | fields))


def ids(gallery, where=None):
    return [entry.entry for entry in gallery.entries(where)]


def test_an_appearance_survives_reopening_a_backup_and_an_export(gallery, new_location, tmp_path):
    pooling = {"crops": np.int64(2), "quality": np.float32(0.5), "agreement": 0.9}
    entry = seen(1, time=NOON, path=PATH, pooled=POOLED, views=VECTORS[:3], digest="d", **pooling)
    assert gallery.write_people([[entry, seen(2)]], [FILM]) == [[(1, 1), (1, 2)]]
    gallery.backup(copied := new_location())
    gallery.export_to(tmp_path / "all.jsonl")
    with Gallery(copied) as copy, Gallery(new_location()) as imported:
        imported.import_from(tmp_path / "all.jsonl")
        for one in (gallery, copy, imported):
            [[match]] = one.search(VECTORS[1], 1)
            assert (match.person, match.first, match.last) == (1, 10, 18)
            assert (match.crops, match.quality, match.agreement) == (2, 0.5, 0.9)
            assert [moment.timestamp() - NOON for moment in match.span] == [-2, 6]
            assert np.array_equal(one.path(1), PATH)
            assert np.array_equal(one.pooled(1), POOLED)
            np.testing.assert_allclose(one.views(1), VECTORS[:3], rtol=1e-3, atol=1e-6)
            assert one.views(2).shape == (0, VECTORS.shape[1])
            assert (one.path(2).shape, one.pooled(2).shape) == ((0, 5), (0, 6))
            assert one.recognise(FILM) == FILM
    gallery.erase([1])
    assert len(gallery.path(1)) == len(gallery.pooled(1)) == len(gallery.views(1)) == 0


def test_time_filters_keep_the_spans_that_they_overlap(gallery):
    rng = np.random.default_rng(0)
    first, best, last = np.sort(rng.integers(0, 30, (3, 20)), axis=0)
    live = [
        seen(n, source=None, time=NOON + best[n], offset=best[n], first=first[n], last=last[n])
        for n in range(20)
    ]
    written = np.array(gallery.write([*live, seen(0)])[:20])
    for since, until in np.sort(rng.integers(0, 30, (15, 2))).tolist():
        where = Filter(since=NOON + since, until=NOON + until)
        expected = written[(last >= since) & (first < until)].tolist()
        assert ids(gallery, where) == expected
        assert sorted(m.entry for m in gallery.search(VECTORS[0], 30, where=where)[0]) == expected


def test_a_bad_appearance_is_refused(gallery):
    refusals = {
        "needs first, last and offset": {"last": None},
        "cannot run from": {"first": 99},
        "crops must be": {"crops": 0},
        "quality must be": {"quality": np.nan},
        r"shape \(N, 6\)": {"pooled": PATH},
        "views must be": {"views": np.ones((2, 3))},
    }
    for message, fields in refusals.items():
        with pytest.raises(ReidError, match=message):
            gallery.write_people([[seen(0)], [seen(1, **fields)]], [FILM])
    assert (len(gallery), gallery.people(), gallery.recognise(FILM)) == (0, [], None)


def test_a_group_joins_its_person_only_while_they_exist(gallery):
    gallery.add(["ana", "bo"], VECTORS[:2])
    gallery.forget("bo")
    groups = [[seen(2), seen(3, "ana")], [], [seen(4, 2)], [seen(5, "bo")], [seen(6)]]
    assert gallery.write_people(groups) == [[(1, 3), (1, 4)], [], [(3, 5)], [(4, 6)], [(5, 7)]]
    assert [person.name for person in gallery.people()] == ["ana", None, None, None]
    with pytest.raises(ReidError, match="different people"):
        gallery.write_people([[seen(7, 1), seen(8, 3)]])


def test_assign_moves_entries_and_removes_people_left_with_none(gallery):
    gallery.write_people([[seen(0), seen(1)], [seen(2)], [seen(3)]])
    assert gallery.assign([3], 1) == 1
    assert gallery.assign([4, 99], None) is None
    assert gallery.assign([1], None, new=True) == 4
    assert gallery.assign([2], "ana", new=True) == 5
    assert gallery.assign([99], None, new=True) is None
    for who, new, message in [("bo", False, "no person"), ("ana", True, "has that name")]:
        with pytest.raises(ReidError, match=message):
            gallery.assign([1], who, new=new)
    assert [entry.person for entry in gallery.entries()] == [4, 5, 1, None]
    assert [(p.person, p.name) for p in gallery.people()] == [(1, None), (4, None), (5, "ana")]


def test_indexed_people_are_found_but_not_named_and_can_be_listed_apart(gallery):
    gallery.write_people([[seen(0), seen(1)], [seen(2)], [NewEntry(VECTORS[3], kind="tracked")]])
    gallery.rename(2, "ana")
    assert [m and m.name for m in gallery.identify(VECTORS[:4])] == [None, None, "ana", None]
    found = [row[0] for row in gallery.search(VECTORS[:3])]
    assert [(m.entry, m.person, m.confident) for m in found] == [
        (1, 1, True),
        (2, 1, True),
        (3, 2, True),
    ]
    listed = [[p.person for p in gallery.people(indexed=flag)] for flag in (None, True, False)]
    assert listed == [[1, 2, 3], [1], [2, 3]]
    assert dataclasses.astuple(gallery.forget(1)) == (2, 1, [FILM.path])


def test_other_settings_index_afresh_and_keep_the_camera_and_start(gallery):
    gallery.write_people([[seen(0, camera="door", time=NOON + 2)]], [FILM])
    other = FILM._replace(settings="yolox, 5 fps")
    assert gallery.recognise(other) is None
    gallery.write_people([], [other._replace(position=5.0)])
    assert (len(gallery), gallery.people(), gallery.recognise(other).position) == (0, [], 5)
    gallery.write_people([[seen(1)]], [other])
    assert gallery.write_people([[seen(1)]], [other]) == [[]]
    assert [(e.camera, e.time.timestamp()) for e in gallery.entries()] == [("door", NOON + 12)]


def test_a_file_with_no_settings_or_fingerprint_matches_any(gallery):
    gallery.write([seen(0)], [Source(*FILM[:3])])
    assert gallery.recognise(FILM) == FILM._replace(settings=None)
    assert gallery.write([seen(0)], [FILM]) == []


def test_a_changed_file_keeps_its_camera_and_says_that_its_time_is_gone(gallery, caplog):
    gallery.write([seen(0, camera="door", time=NOON)], [FILM])
    changed = FILM._replace(fingerprint="b")
    assert gallery.recognise(changed) is None
    gallery.write([seen(1)], [changed])
    assert [(e.camera, e.time) for e in gallery.entries()] == [("door", None)]
    assert "no longer has the time" in caplog.text


def test_indexing_afresh_loses_no_name(gallery, caplog):
    ana = [seen(0, crops=2), seen(1, crops=9, thumbnail=b"j", path=PATH), seen(2)]
    gallery.write_people([ana, [seen(3)], [seen(4)]], [FILM])
    gallery.rename(1, "ana")
    gallery.rename(2, "bo")
    gallery.write_people([[seen(5, "bo")]], [FILM._replace(settings="other")])
    assert [(e.entry, e.name, e.kind, e.source) for e in gallery.entries()] == [
        (2, "ana", "enrolled", None),
        (6, "bo", "indexed", FILM.path),
    ]
    assert (gallery.thumbnail(2), len(gallery.path(2))) == (b"j", 0)
    assert gallery.identify(VECTORS[1])[0].name == "ana"
    assert ["'ana'" in record.message for record in caplog.records] == [True]


def test_forget_takes_unnamed_copies_by_digest_or_by_vector(gallery):
    def picture(n, who=None, **fields):
        return NewEntry(VECTORS[n], who, "indexed", source=f"/{n}.jpg", **fields)

    own = [NewEntry(VECTORS[0], "ana", digest="d"), NewEntry(VECTORS[1], "ana")]
    gallery.write([*own, picture(2, digest="d"), *[picture(1)] * 20])
    gallery.write_people([[picture(3, digest="d")]])
    kept = gallery.write([picture(4, "bo", digest="d"), picture(5, digest="e"), seen(1)])
    preview = gallery.preview_forget("ana")
    assert (gallery.forget("ana"), preview.people) == (preview, 2)
    assert ids(gallery) == kept

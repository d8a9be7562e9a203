import dataclasses
import stat

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.gallery import NewEntry, Source
from tests.support import unit_vectors

VECTORS = unit_vectors(24)


@pytest.fixture
def filled(gallery):
    [(unnamed, _)] = gallery.new_people([NewEntry(VECTORS[1], None, "tracked")])
    whos = ["ana", unnamed, None] * 8
    entries = [
        NewEntry(v, who, "indexed", "door", 1e9 + n, f"/{n}", n / 2, (0, 1, 2, 3), b"\xff", b"\xfe")
        for n, (v, who) in enumerate(zip(VECTORS, whos, strict=True))
    ]
    gallery.write([entries[0], *entries[2:]], [Source("/0", 5, 6)])
    gallery.add("last", -VECTORS[0])
    gallery.forget("last")
    return gallery


def test_a_backup_is_the_same_gallery_in_either_direction(filled, new_location, tmp_path):
    filled.backup(tmp_path / "copy.db")
    assert stat.S_IMODE((tmp_path / "copy.db").stat().st_mode) == 0o600
    with Gallery(tmp_path / "copy.db") as copy:
        copy.backup(restored := new_location())
    with Gallery(restored) as copy:
        assert copy.entries() == filled.entries()
        assert copy.search(VECTORS) == filled.search(VECTORS)
        assert (copy.thumbnail(2), copy.sources(["/0"])) == (b"\xff", {"/0": Source("/0", 5, 6)})
        assert copy.add("new", VECTORS[0]) == [26]
        assert copy.person("new").person == 4
    with pytest.raises(ReidError, match=r"new (name|database)"):
        filled.backup(restored)


def test_import_adds_an_export_once(filled, new_location, tmp_path):
    assert filled.export_to(file := tmp_path / "all.jsonl") == 24
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with Gallery(new_location()) as other:
        other.add(["bo", "ana"], -VECTORS[:2])
        assert [other.import_from(file), other.import_from(file)] == [24, 0]
        assert [(p.name, p.entries) for p in other.people()] == [("bo", 1), ("ana", 9), (None, 8)]
        imported = other.entries(after=2)
        for ours, theirs in zip(filled.entries(), imported, strict=True):
            assert dataclasses.replace(theirs, entry=ours.entry, person=ours.person) == ours
        assert np.array_equal(
            other.vectors([entry.entry for entry in imported]), filled.vectors(range(1, 25))
        )
        assert other.sources(["/0"])


def test_a_bad_export_adds_nothing(filled, model, tmp_path):
    filled.export_to(file := tmp_path / "ana.jsonl", Filter(named=True))
    lines = file.read_bytes().splitlines(keepends=True)
    with (
        Gallery(None, model.with_manifest(space="other")) as other,
        pytest.raises(ReidError, match="fit"),
    ):
        other.import_from(file)
    for text, message in [
        (lines[:-1], "7 entries of 8"),
        ([*lines[:3], b"{"], "line 4"),
        ([], "line 1"),
    ]:
        file.write_bytes(b"".join(text))
        with Gallery() as empty:
            with pytest.raises(ReidError, match=message):
                empty.import_from(file)
            assert len(empty) == 0


def test_an_export_keeps_each_period_of_keeping_even_an_endless_one(gallery, tmp_path):
    gallery.new_people([NewEntry(VECTORS[n], keep=keep) for n, keep in enumerate([60, np.inf])])
    assert gallery.export_to(tmp_path / "all.jsonl") == 2
    with Gallery() as other:
        assert other.import_from(tmp_path / "all.jsonl") == 2
        assert [entry.entry for entry in other.entries(Filter(expires_until=1e11))] == [1]


def test_an_import_says_when_it_passes_over_a_name(filled, tmp_path, caplog):
    filled.export_to(file := tmp_path / "all.jsonl")
    assert (filled.import_from(file), caplog.text) == (0, "")
    filled.rename("ana", "bo")
    assert filled.import_from(file) == 0
    assert "8 entries that are held already have another name" in caplog.text


def appearance(n):
    return NewEntry(VECTORS[n], None, "indexed", "door", 1e9 + n, "/a.mp4", n)


def test_an_import_ties_no_entry_to_another_file_of_the_same_name(gallery, tmp_path, caplog):
    ours = Source("/a.mp4", 9, 9, fingerprint="ours")
    gallery.write([appearance(0)], [ours])
    with Gallery() as other:
        other.write([appearance(1)], [ours._replace(fingerprint="theirs")])
        other.export_to(file := tmp_path / "all.jsonl")
    assert [gallery.import_from(file), gallery.import_from(file)] == [1, 0]
    assert [(e.source, e.camera) for e in gallery.entries()] == [("/a.mp4", "door"), (None, "door")]
    assert gallery.sources(["/a.mp4"]) == {"/a.mp4": ours}
    assert ["'/a.mp4'" in record.message for record in caplog.records] == [True]


def test_a_later_export_moves_on_the_place_where_a_recording_resumes(gallery, tmp_path):
    with Gallery() as other:
        for n, position in enumerate([10, 20, None]):
            other.write([appearance(n)], [Source("/a.mp4", 9, 9, position, "", "a")])
            other.export_to(file := tmp_path / f"{n}.jsonl")
            assert gallery.import_from(file) == 1
            assert gallery.sources(["/a.mp4"]) == other.sources(["/a.mp4"])


@pytest.mark.parametrize("name", [None, "ana"])
def test_a_later_export_adds_to_the_unnamed_person_of_an_earlier_one(gallery, tmp_path, name):
    with Gallery() as other:
        [(person, _)] = other.new_people([appearance(0)])
        other.export_to(first := tmp_path / "first.jsonl")
        other.write([dataclasses.replace(appearance(1), who=person)])
        other.new_people([appearance(2)])
        other.export_to(later := tmp_path / "later.jsonl")
    gallery.import_from(first)
    if name:
        gallery.rename(gallery.people()[0].person, name)
    assert gallery.import_from(later) == 2
    assert [(one.name, one.entries) for one in gallery.people()] == [(name, 2), (None, 1)]

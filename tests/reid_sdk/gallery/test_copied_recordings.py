"""A recording that reaches a gallery twice, or only in part."""

import shutil

import pytest

from reid_sdk import Filter, ReIdentifier
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.video.recordings import Recording
from tests.scenes import band_model, crop, film


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("films") / "a.mp4", 3, (1, 0, 3, 20), (2, 0, 3, 120))


@pytest.fixture(params=["sqlite", "postgres"])
def reid(request):
    postgres = request.param == "postgres" and request.getfixturevalue("postgres")
    with ReIdentifier(band_model(), gallery=postgres.new_database() if postgres else None) as reid:
        yield reid


def index(reid, path, detections):
    recording = Recording(path, "door", 1.8e9, detections.with_suffix(".det"))
    return index_recording(reid, recording, IndexOptions())


def test_forget_reaches_a_copy_of_the_recording(reid, video, tmp_path):
    shutil.copy(video, copy := tmp_path / "copy.mp4")
    assert [index(reid, path, video) for path in (video, copy)] == [2, 2]
    [[first, second]] = reid.search(crop(1), k=2)
    reid.gallery.assign([second.entry], None, new=True)  # as if indexing had not linked them
    assert reid.forget(first.person).sources == sorted([str(video), str(copy)])
    assert [match.score > 0.9 for match in reid.search(crop(2))[0]] == [True, True]


def test_a_recording_that_was_imported_in_part_is_still_indexed(reid, video, tmp_path):
    index(reid, video, video)
    reid.gallery.rename(reid.search(crop(1))[0][0].person, "ana")
    for where, added in (Filter(named=True), 2), (None, None):
        reid.gallery.export_to(export := tmp_path / f"{added}.jsonl", where)
        with ReIdentifier(band_model()) as other:
            other.gallery.import_from(export)
            assert index(other, video, video) == added
            assert len(other.gallery) == 2
            assert other.search(crop(1))[0][0].name == "ana"

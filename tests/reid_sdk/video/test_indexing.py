import threading
from pathlib import Path

import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.reembedding import reembed
from reid_sdk.video import indexing
from reid_sdk.video.crops import extract_crops
from reid_sdk.video.detectors import detector_for_each
from reid_sdk.video.indexing import index_recording
from reid_sdk.video.recordings import Recording
from tests.scenes import band_model, crop, film

NOON = 1777636800
DETECTOR = detector_for_each("never loaded")
# Person 1 is lost for two seconds, which does not end an appearance, and later for five.
VISITS = (1, 0, 2, 20), (1, 4, 6, 20), (2, 1, 5, 120), (1, 11, 14, 20), (3, 12, 15, 120)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = film(tmp_path_factory.mktemp("films") / "a.mp4", 15, *VISITS)
    return Recording(path, detections=path.with_suffix(".det"))


@pytest.fixture
def reid():
    with ReIdentifier(band_model()) as reid:
        yield reid


def recut(entries):
    places = np.array([[entry.offset, *entry.box] for entry in entries])
    return [(entries[at].entry, cut) for at, cut in extract_crops(Path(entries[0].source), places)]


def appearances(reid):
    """Each entry's person and whole second."""
    entries = reid.gallery.entries()
    likeness = reid.gallery.vectors([e.entry for e in entries]) @ reid.embed(map(crop, range(4))).T
    assert (likeness.max(axis=1) > 0.9).all()
    return sorted(
        zip(likeness.argmax(axis=1).tolist(), [int(e.offset) for e in entries], strict=True)
    )


def test_each_appearance_is_one_entry_that_can_be_cut_out_again(reid, recording):
    assert index_recording(reid, recording, DETECTOR) == 4
    assert appearances(reid) == [(1, 0), (1, 11), (2, 1), (3, 12)]
    assert index_recording(reid, recording, DETECTOR) is None
    entries = reid.gallery.entries()
    assert {(entry.kind, entry.person, entry.time) for entry in entries} == {
        ("indexed", None, None)
    }
    ids, crops = zip(*recut(entries), strict=True)
    assert len(ids) == 4
    assert (np.sum(reid.embed(crops) * reid.gallery.vectors(ids), axis=1) > 0.95).all()


def test_a_stopped_run_resumes_in_mid_file(reid, recording):
    stop, offsets = threading.Event(), []
    progress = lambda offset: offsets.append(offset) or (offset > 7.5 and stop.set())  # noqa: E731
    assert index_recording(reid, recording, DETECTOR, stop=stop, progress=progress) == 2
    assert index_recording(reid, recording, DETECTOR, progress=offsets.append) == 2
    assert offsets == pytest.approx(np.arange(75) / 5)


def test_a_crash_loses_only_what_followed_the_last_empty_picture(reid, recording, monkeypatch):
    def crash(offset):
        if offset > 13:
            raise MemoryError

    monkeypatch.setattr(indexing, "SOONEST", 0)
    with pytest.raises(MemoryError):
        index_recording(reid, recording, DETECTOR, progress=crash)
    offsets = []
    index_recording(reid, recording, DETECTOR, progress=offsets.append)
    assert offsets[0] == pytest.approx(11)
    assert appearances(reid) == [(1, 0), (1, 11), (2, 1), (3, 12)]


def test_a_start_given_later_is_applied_and_then_kept(reid, recording):
    for known in (recording, Recording(recording.path, "door", NOON), recording):
        index_recording(reid, known, DETECTOR)
    labels = [(e.camera, round(e.time.timestamp() - e.offset)) for e in reid.gallery.entries()]
    assert labels == [("door", NOON)] * 4


def test_a_file_that_has_changed_is_indexed_afresh(reid, tmp_path):
    for person in (1, 2):
        path = film(tmp_path / "a.mp4", 1 + person, (person, 0, 2, 20))
        index_recording(reid, Recording(path, detections=path.with_suffix(".det")), DETECTOR)
    assert appearances(reid) == [(2, 0)]


def test_with_no_calibration_each_track_is_an_appearance(recording):
    with ReIdentifier(band_model().with_manifest(calibration=None)) as reid:
        assert index_recording(reid, recording, DETECTOR) == 5


def test_another_model_embeds_appearances_again_from_their_recording(recording, tmp_path):
    with ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid:
        index_recording(reid, recording, DETECTOR)
    assert reembed(tmp_path / "g.db", "default-fp16") == (4, 0)
    with ReIdentifier(gallery=tmp_path / "g.db") as reid:
        ids, crops = zip(*recut(reid.gallery.entries()), strict=True)
        assert reid.manifest.precision == "fp16"
        assert reid.gallery.vectors(ids) == pytest.approx(reid.embed(crops), abs=1e-3)

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.cameras import Site, engine
from reid_sdk.indexing import recordings as indexing
from reid_sdk.indexing.recordings import IndexOptions, TakenError, index_recording
from reid_sdk.matching.nearest import unit
from reid_sdk.reembedding import reembed
from reid_sdk.video.crops import extract_crops
from reid_sdk.video.recordings import Recording
from tests.scenes import band_model, crop, film
from tests.support import run_reid

NOON = 1777636800
OPTIONS = IndexOptions()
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
    assert index_recording(reid, recording, OPTIONS) == 4
    assert appearances(reid) == [(1, 0), (1, 11), (2, 1), (3, 12)]
    assert index_recording(reid, recording, OPTIONS) is None
    entries = reid.gallery.entries()
    assert {(entry.kind, entry.time) for entry in entries} == {("indexed", None)}
    spans = [(entry.person, entry.first, entry.last) for entry in entries]
    assert spans == [(1, 0, 5.8), (1, 11, 13.8), (2, 1, 4.8), (3, 12, 14.8)]
    path = reid.gallery.path(entries[1].entry)
    assert path[:, 0] == pytest.approx([11, 11.6, 12, 12.6, 13, 13.6, 13.8])
    assert path[:, 1] == pytest.approx(20 + 20 * (path[:, 0] - 11))
    views = reid.gallery.views(entries[1].entry)
    assert (views @ reid.gallery.vectors([entries[1].entry])[0] > 0.9).tolist() == [True] * 3
    ids, crops = zip(*recut(entries), strict=True)
    assert len(ids) == 4
    assert (np.sum(reid.embed(crops) * reid.gallery.vectors(ids), axis=1) > 0.95).all()


def test_a_stopped_run_resumes_in_mid_file(reid, recording):
    stop, offsets = threading.Event(), []
    progress = lambda offset: offsets.append(offset) or (offset > 7.5 and stop.set())  # noqa: E731
    assert index_recording(reid, recording, OPTIONS, stop=stop, progress=progress) == 2
    assert index_recording(reid, recording, OPTIONS, progress=offsets.append) == 2
    assert offsets == pytest.approx(np.arange(75) / 5)
    assert [entry.person for entry in reid.gallery.entries()] == [1, 2, 1, 3]


def test_a_crash_loses_only_what_followed_the_last_empty_picture(reid, recording, monkeypatch):
    def crash(offset):
        if offset > 13:
            raise MemoryError

    monkeypatch.setattr(indexing, "SOONEST", 0)
    with pytest.raises(MemoryError):
        index_recording(reid, recording, OPTIONS, progress=crash)
    offsets = []
    index_recording(reid, recording, OPTIONS, progress=offsets.append)
    assert offsets[0] == pytest.approx(11)
    assert appearances(reid) == [(1, 0), (1, 11), (2, 1), (3, 12)]


def test_a_start_given_later_is_applied_and_then_kept(reid, recording):
    for known in (recording, Recording(recording.path, "door", NOON), recording):
        index_recording(reid, known, OPTIONS)
    labels = [(e.camera, round(e.time.timestamp() - e.offset)) for e in reid.gallery.entries()]
    assert labels == [("door", NOON)] * 4


def test_a_file_that_has_changed_is_indexed_afresh(reid, tmp_path):
    for person in (1, 2):
        path = film(tmp_path / "a.mp4", 1 + person, (person, 0, 2, 20))
        index_recording(reid, Recording(path, detections=path.with_suffix(".det")), OPTIONS)
    assert appearances(reid) == [(2, 0)]


def test_a_model_with_no_calibration_indexes_as_well(recording):
    with ReIdentifier(band_model().with_manifest(calibration=None)) as reid:
        assert index_recording(reid, recording, OPTIONS) == 4
        assert len(reid.gallery.people()) == 3


def test_another_model_embeds_appearances_again_from_their_recording(recording, tmp_path):
    with ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid:
        index_recording(reid, recording, OPTIONS)
    assert reembed(tmp_path / "g.db", "default-fp16") == (4, 0)
    with ReIdentifier(gallery=tmp_path / "g.db") as reid:
        assert reid.manifest.precision == "fp16"
        for entry in reid.gallery.entries():
            pooled = reid.gallery.pooled(entry.entry)
            crops = dict(extract_crops(recording.path, pooled[:, :5]))
            total = pooled[:, 5] @ reid.embed([crops[at] for at in range(len(pooled))])
            assert len(pooled) == entry.crops > 5
            assert reid.gallery.vectors([entry.entry])[0] == pytest.approx(unit(total), abs=1e-3)


def described(path, *labels):
    return Recording(path, *labels, detections=path.with_suffix(".det"))


def test_a_persons_appearances_belong_together_across_recordings(reid, recording, tmp_path):
    other = film(tmp_path / "b.mp4", 3, (3, 0, 3, 20), (0, 0, 3, 120))
    for one in (recording, described(other)):
        index_recording(reid, one, OPTIONS)
    later = reid.gallery.entries(Filter(source=str(other)))
    assert {entry.box[1]: entry.person for entry in later} == {20: 3, 120: 4}


@pytest.mark.parametrize(("later", "people"), [(10, 2), (100, 1)])
def test_an_impossible_journey_keeps_recordings_people_apart(reid, tmp_path, later, people):
    options = IndexOptions(site=Site(travel={("door", "yard"): 60}))
    for camera, start in (("door", NOON), ("yard", NOON + later)):
        path = film(tmp_path / f"{camera}.mp4", 2, (1, 0, 2, 20))
        index_recording(reid, described(path, camera, start), options)
    assert len(reid.gallery.people()) == people


def test_other_detections_index_a_recording_afresh(reid, recording, tmp_path):
    (empty := tmp_path / "none.det").touch()
    assert index_recording(reid, Recording(recording.path, detections=empty), OPTIONS) == 0
    assert index_recording(reid, recording, OPTIONS) == 4
    assert index_recording(reid, recording, IndexOptions(fps=2)) == len(reid.gallery) == 4
    assert index_recording(reid, Recording(recording.path), OPTIONS) is None


def test_a_name_stays_with_someone_who_comes_late_in_a_recording_indexed_afresh(
    reid, recording, monkeypatch
):
    monkeypatch.setattr(indexing, "SOONEST", 0)
    index_recording(reid, recording, OPTIONS)
    reid.gallery.rename(3, "cy")
    index_recording(reid, recording, IndexOptions(fps=4))
    assert [e.name for e in reid.gallery.entries(Filter(kinds=["indexed"]))] == [None] * 3 + ["cy"]


def test_a_crowd_is_saved_before_it_outgrows_the_window(reid, recording, monkeypatch):
    monkeypatch.setattr(engine, "HINDSIGHT", engine.HINDSIGHT._replace(tracklets=3))
    held = []
    index_recording(reid, recording, OPTIONS, progress=lambda _: held.append(len(reid.gallery)))
    assert held[-1] > 0
    assert len(reid.gallery.people()) == 3


def test_a_mask_keeps_a_sign_out_of_the_gallery(reid, recording):
    options = IndexOptions(site=Site(masks={"door": [(0, 100, 480, 240)]}))
    index_recording(reid, described(recording.path, "door"), options)
    assert appearances(reid) == [(1, 0), (1, 11)]


def test_a_glimpse_can_be_found_but_is_no_person(reid, tmp_path):
    path = film(tmp_path / "a.mp4", 2, (1, 0, 2, 20), (2, 1, 1.4, 120))
    index_recording(reid, described(path), OPTIONS)
    assert [entry.person for entry in reid.gallery.entries()] == [1, None]


def test_a_recording_that_another_is_indexing_is_left(recording, tmp_path):
    with (
        ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid,
        Gallery(tmp_path / "g.db") as other,
        other.claim(recording.path),
        pytest.raises(TakenError),
    ):
        index_recording(reid, recording, OPTIONS)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_processes_share_out_a_folder_and_agree_on_its_people(tmp_path, store, request):
    on_disk = store == "sqlite"
    location = tmp_path / "g.db" if on_disk else request.getfixturevalue("postgres").new_database()
    Gallery(location, band_model()).close()
    for at in range(6):
        film(tmp_path / f"{at}.mp4", 3, (1, 0, 3, 20), (10 + at, 0, 3, 120))
    rows = "".join(f"{at}.mp4,{at}.det\n" for at in range(6))
    (tmp_path / "list.csv").write_text("path,detections\n" + rows)
    index = "index", tmp_path, "--recordings", tmp_path / "list.csv", "--gallery", location
    with ThreadPoolExecutor(3) as pool:
        outputs = [done.stdout for done in pool.map(lambda _: run_reid(*index), range(3))]
    assert sum(int(re.search(r"Added (\d+)", text)[1]) for text in outputs) == 12
    with Gallery(location) as gallery:
        assert sorted(person.entries for person in gallery.people()) == [1] * 6 + [6]

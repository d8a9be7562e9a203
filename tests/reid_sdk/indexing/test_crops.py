import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from reid_sdk import Filter
from reid_sdk.indexing import crops as indexing
from reid_sdk.indexing import index_images
from tests.support import write_figure


@pytest.fixture
def files(tmp_path):
    return [(write_figure(tmp_path / f"{n}.png", n), "door") for n in range(10)]


def test_an_interrupted_job_resumes(reid, files, monkeypatch):
    def interrupt(count):
        raise KeyboardInterrupt

    monkeypatch.setattr(indexing, "FILES_A_COMMIT", 4)
    with pytest.raises(KeyboardInterrupt):
        index_images(reid, files, progress=interrupt)
    report = index_images(reid, files + files)
    assert (report.added, len(reid.gallery)) == (6, 10)


def test_a_file_is_found_by_the_relative_path_that_it_was_indexed_by(reid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index_images(reid, [(write_figure(Path(f"{person}.png"), person), None) for person in range(2)])
    [entry] = reid.gallery.entries(Filter(source="1.png"))
    assert entry.source == str(tmp_path / "1.png")


def test_a_changed_file_replaces_its_entry(reid, files):
    index_images(reid, files)
    changed = write_figure(files[0][0], 99)
    report = index_images(reid, files)
    assert (report.added, report.unchanged, len(reid.gallery)) == (1, 9, 10)
    [[best]] = reid.search(changed, k=1)
    assert (best.source, best.camera, best.score) == (str(changed), "door", pytest.approx(1))


def test_files_that_are_held_take_a_new_camera_and_keep_it(reid, files):
    for camera in (None, "hall", None):
        index_images(reid, [(path, camera) for path, _ in files])
    assert reid.gallery.cameras() == {"hall": 10}


@pytest.mark.parametrize("fingerprinted", [True, False])
def test_entries_follow_a_moved_folder_and_stay_with_a_touched_file(reid, tmp_path, fingerprinted):
    for name, person in {"a/1.png": 1, "a/2.png": 2, "b/2.png": 2}.items():
        path = write_figure(tmp_path / "old" / name, person)
        index_images(reid, [(path, name[0])], time=1000)
    if not fingerprinted:  # as in format 1
        with reid.gallery.connection.writing() as session:
            session.run("UPDATE sources SET fingerprint = NULL")
    moved = sorted((tmp_path / "old").rename(tmp_path / "new").glob("*/*"), reverse=True)
    for _ in range(2):
        report = index_images(reid, [(path, None) for path in moved])
        assert (report.added, report.unchanged) == (0, 3)
        held = [(e.entry, e.source, e.camera, e.time.timestamp()) for e in reid.gallery.entries()]
        assert held == [(3 - at, str(p), p.parent.name, 1000) for at, p in enumerate(moved)][::-1]
        os.utime(moved[0], (5, 5))
    reid.enroll("ana", moved[-1])
    assert reid.forget("ana").sources == [str(moved[-1])]
    assert len(reid.gallery) == 2


def test_a_touched_file_with_no_fingerprint_keeps_its_labels(reid, files):
    index_images(reid, files[:1], time=1000)
    with reid.gallery.connection.writing() as session:
        session.run("UPDATE sources SET fingerprint = NULL")
    os.utime(files[0][0], (5, 5))
    index_images(reid, [(files[0][0], None)])
    assert [(e.camera, e.time.timestamp()) for e in reid.gallery.entries()] == [("door", 1000)]


def test_a_copy_beside_its_original_is_an_entry_of_its_own_and_is_forgotten_too(reid, files):
    original = files[0][0]
    copy = Path(shutil.copy(original, original.with_name("copy.png")))
    assert [index_images(reid, [(path, None)]).added for path in (original, copy)] == [1, 1]
    reid.enroll("ana", original.read_bytes(), keep_pictures=False)
    assert reid.forget("ana").entries == 3


def test_a_large_files_fingerprint_sees_its_ends_its_size_and_any_sixtieth(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "a.mp4"
    data = rng.bytes(size := 6_000_000)
    changes = [(0, 1), (size - 1, 1), (size, 1)]
    changes += [(at, size // 60) for at in rng.integers(size - size // 60, size=8)]
    prints = []
    for at, length in [(0, 0), *changes]:
        changed = bytes(byte ^ 1 for byte in data[at : at + length]).ljust(length)
        path.write_bytes(data[:at] + changed + data[at + length :])
        prints.append(indexing.describe(path).fingerprint)
    assert prints[0] not in prints[1:]


def test_bad_files_are_named_and_the_rest_kept(reid, files, tmp_path):
    files[3][0].write_bytes(files[3][0].read_bytes()[:500])
    files[5][0].unlink()
    odd = write_figure(tmp_path / os.fsdecode(b"caf\xe9.png"), 1)
    report = index_images(reid, [*files, (odd, None)])
    assert report.added == 8
    assert all(name in str(report.failures) for name in ("3.png", "5.png", "caf"))
    assert reid.search(files[4][0], k=1)[0][0].source == str(files[4][0])

import os

import pytest

from reid_sdk import indexing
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


def test_bad_files_are_named_and_the_rest_kept(reid, files, tmp_path):
    files[3][0].write_bytes(files[3][0].read_bytes()[:500])
    files[5][0].unlink()
    odd = write_figure(tmp_path / os.fsdecode(b"caf\xe9.png"), 1)
    report = index_images(reid, [*files, (odd, None)])
    assert report.added == 8
    assert all(name in str(report.failures) for name in ("3.png", "5.png", "caf"))
    assert reid.search(files[4][0], k=1)[0][0].source == str(files[4][0])

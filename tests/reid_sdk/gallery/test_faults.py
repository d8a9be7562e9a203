"""What happens around a gallery's file: it is replaced, cut, locked, or its copier is killed."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from reid_sdk import Gallery, ReidError
from reid_sdk.errors import StoreError
from tests.serving.support import fingerprint_model
from tests.support import unit_vectors

VECTORS = unit_vectors(4, 96)
COPY = """
import sys
from reid_sdk import Gallery
from reid_sdk.gallery import reads
gallery = Gallery(sys.argv[1])
reads.model_bytes = lambda session: print(flush=True) or sys.stdin.read()
getattr(gallery, sys.argv[2])(sys.argv[3])
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def model():
    return fingerprint_model()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "g.db")
    return request.getfixturevalue("postgres").new_database()


def names(gallery):
    return [match and match.name for match in gallery.identify(VECTORS)]


def test_a_model_is_taken_as_the_facade_takes_it(tmp_path, model):
    model.save(tmp_path / "model.onnx")
    with Gallery(tmp_path / "g.db", str(tmp_path / "model.onnx")) as gallery:
        assert gallery.model.manifest == model.manifest


@pytest.mark.parametrize("put_back", [os.replace, shutil.copyfile])
def test_an_open_gallery_follows_its_path(tmp_path, model, put_back):
    with Gallery(path := tmp_path / "g.db", model) as gallery:
        gallery.add(["ana", "bo"], VECTORS[:2])
        shutil.copy(path, tmp_path / "copy.db")
        gallery.add("cy", VECTORS[2])
        assert names(gallery) == ["ana", "bo", "cy", None]
        put_back(tmp_path / "copy.db", path)
        assert names(gallery) == ["ana", "bo", None, None]
        with Gallery(path) as other:
            other.forget("ana")
        assert names(gallery) == [None, "bo", None, None]
        path.rename(tmp_path / "away.db")
        with pytest.raises(StoreError, match="No such file"):
            len(gallery)
        (tmp_path / "away.db").rename(path)
        assert len(gallery) == 1


@pytest.mark.parametrize("lost", [1, 4_000, 4_096, 8_192, 20_000])
def test_a_file_that_is_cut_short_is_refused(tmp_path, model, lost):
    with Gallery(path := tmp_path / "g.db", model) as gallery:
        gallery.add("ana", unit_vectors(99, 96))
    os.truncate(path, path.stat().st_size - lost)
    with pytest.raises(StoreError, match=r"cut off|malformed"):
        Gallery(path)


def test_a_damaged_copy_of_the_model_is_refused(gallery, location, model):
    with gallery.connection.writing() as session:
        session.run("UPDATE model SET data = ?", model.data.replace(b"test", b"tost"))
    with pytest.raises(StoreError, match="model is damaged"):
        Gallery(location)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_forget_rewrites_the_file_within_its_own_folder(tmp_path, model):
    def note_open_files():
        for link in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                opened.add(link.readlink())

    with Gallery(path := tmp_path / "it's" / "g.db", model) as gallery:
        gallery.add(["ana"] + ["bo"] * 3000, unit_vectors(3001, 96))
        connection, opened = gallery.connection.store._connection, set()
        connection.execute("PRAGMA cache_size = 4")  # as if the file were far larger
        note_open_files()
        before = set(opened)
        connection.set_progress_handler(note_open_files, 100)
        gallery.forget("ana")
        assert not connection.execute("PRAGMA temp_store_directory").fetchall()
    copies = [file for file in opened - before if file.name.endswith(" (deleted)")]
    assert {file.parent for file in copies} == {path.parent}


@pytest.mark.parametrize(("job", "then"), [("backup", "forget"), ("export_to", "run again")])
def test_the_draft_of_a_killed_copy_is_removed(gallery, location, tmp_path, job, then):
    gallery.add(["ana", "bo"], VECTORS[:2])
    target = tmp_path / "elsewhere" / "copy [1].out"
    with subprocess.Popen([sys.executable, "-c", COPY, location, job, target], **PIPES) as copier:
        assert copier.stdout.readline() == b"\n"
        with pytest.raises(ReidError, match="another process is writing"):
            getattr(gallery, job)(target)
        if location.startswith("postgresql"):  # where an erasure does not wait for readers
            gallery.forget("bo")
        copier.kill()
    assert len(list(target.parent.iterdir())) > 1
    gallery.forget("ana") if then == "forget" else getattr(gallery, job)(target)
    assert list(target.parent.iterdir()) == ([] if then == "forget" else [target])
    with gallery.connection.reading() as (session, _):
        assert not session.run("SELECT 1 FROM drafts")


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_a_command_says_that_it_waits_and_stops_when_told(gallery, location):
    gallery.add("ana", VECTORS[0])
    command = [sys.executable, "-m", "reid_sdk.cli", "forget", "ana", "--gallery", location]
    with gallery.connection.writing():
        # A shell's background job ignores SIGINT, and its children would inherit that.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        waiting = [subprocess.Popen(command, preexec_fn=heed, **PIPES) for _ in range(3)]
        assert all(b"Waiting for another" in one.stderr.readline() for one in waiting)
        for one, number in zip(waiting, (signal.SIGINT, signal.SIGTERM), strict=False):
            one.send_signal(number)
            assert b"Traceback" not in one.communicate(timeout=30)[1]
            assert one.returncode
    assert b"Erased 1" in waiting[-1].communicate(timeout=30)[0]

"""Sharing files out among real processes."""

import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from reid_sdk import Gallery
from reid_sdk.errors import ClaimError
from reid_sdk.gallery import NewEntry, Source, writes
from tests.postgres import sql
from tests.support import unit_vectors

HOLD = """
import sys
from reid_sdk import Gallery
with Gallery(sys.argv[1]).claim("/a") as mine:
    print(mine, flush=True)
    sys.stdin.read()
"""
SHARE = """
import sys
import numpy as np
from reid_sdk import Gallery
from reid_sdk.gallery import NewEntry, Source
gallery = Gallery(sys.argv[1])
print(flush=True)
sys.stdin.read()
for file in (Source(f"/{n}", 1, 1) for n in range(12)):
    with gallery.claim(file.path) as mine:
        if mine and not gallery.recognise(file):
            for position in (1.0, None):
                entry = NewEntry(np.ones(256), kind="indexed", source=file.path)
                gallery.write([entry], [file._replace(position=position)])
"""


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "g.db")
    return request.getfixturevalue(request.param).new_database()


def start(script, location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", script, location], text=True, **pipes)


def can_claim(gallery, path="/a"):
    with gallery.claim(path) as mine:
        return mine


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_claim_is_one_processs_until_it_is_killed(gallery, location, tmp_path):
    with start(HOLD, location) as holder:
        assert holder.stdout.readline() == "True\n"
        with Gallery(location) as other, other.connection.writing():  # which it does not wait for
            assert (can_claim(gallery), can_claim(gallery, "/b")) == (False, True)
        holder.kill()
    eventually(lambda: can_claim(gallery))
    assert {path.name for path in tmp_path.iterdir()} <= {"g.db"}


def test_processes_share_files_out_and_do_none_twice(gallery, location):
    with ExitStack() as stack:
        workers = [stack.enter_context(start(SHARE, location)) for _ in range(3)]
        for worker in workers:
            worker.stdout.readline()
        for worker in workers:
            worker.stdin.close()
        assert [worker.wait() for worker in workers] == [0] * 3
    assert sorted(e.source for e in gallery.entries()) == sorted(2 * [f"/{n}" for n in range(12)])


def test_a_holder_that_lost_its_claim_writes_nothing(gallery, location, tmp_path):
    entries = [NewEntry(unit_vectors(1)[0], kind="indexed", source="/a")]
    with gallery.claim("/a") as mine, Gallery(location) as other:
        assert (mine, can_claim(gallery), can_claim(other)) == (True, False, False)
        gallery.write(entries, [Source("/a", 1, 1, 1.0)])
        if location.startswith("postgresql"):
            with other.connection.reading() as (session, _):
                [(pid, snapshot)] = session.run(
                    "SELECT pid, backend_xmin FROM pg_locks JOIN pg_stat_activity USING (pid) "
                    "WHERE locktype = 'advisory'"
                )
                assert snapshot is None  # which would keep erased rows from being vacuumed
                session.run("SELECT pg_terminate_backend(?::int, 10000)", pid)
        else:
            next(tmp_path.glob(".*claim*")).unlink()
        with other.claim("/a") as theirs:
            assert theirs
            with pytest.raises(ClaimError):
                gallery.write(entries, [Source("/a", 1, 1, 2.0)])
            other.write(entries, [Source("/a", 1, 1, 2.0)])
    assert len(gallery) == 2


def test_nobody_takes_over_in_the_middle_of_a_holders_write(postgres, monkeypatch):
    def lose_the_claim(*_):
        idle = "state = 'idle in transaction' AND query = 'SELECT 1'"
        query = f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {idle}"
        assert sql(url, query) == [(True,)]
        return [can_claim(other)]

    monkeypatch.setattr(writes, "add_entries", lose_the_claim)
    url = postgres.new_database()
    with Gallery(url) as gallery, Gallery(url) as other, gallery.claim("/a"):
        assert gallery.write([], [Source("/a", 1, 1, 1.0)]) == [False]
        assert can_claim(other)


def test_a_gallery_in_memory_gives_a_claim_once():
    with Gallery() as gallery:
        with gallery.claim("/a") as mine:
            assert (mine, can_claim(gallery)) == (True, False)
        assert can_claim(gallery)

"""A gallery of format 1 becomes a current one whole, or stays as it was."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from reid_sdk import Filter, Gallery
from reid_sdk.errors import StoreError
from reid_sdk.gallery import migration
from tests.formats.test_released import assert_whole
from tests.postgres import sql
from tests.support import python

FIRST = Path(__file__).with_name("1")
EXPECTED = json.loads((FIRST / "expected.json").read_text(encoding="utf-8"))
KILLED = """
import os, signal, sys
from reid_sdk import Gallery
from reid_sdk.gallery import sqlite, writes
sqlite.SETTINGS += ("cache_size = 1",)  # so that the file itself has been changed by then
keep = writes.keep_model
writes.keep_model = lambda *given: keep(*given) or os.kill(os.getpid(), signal.SIGKILL)
Gallery(sys.argv[1])
"""
FULL_DISK = """
import json, os, resource, sys
from reid_sdk import Gallery, ReidError
resource.setrlimit(resource.RLIMIT_FSIZE, (os.stat(sys.argv[1]).st_size // int(sys.argv[2]), -1))
gallery, query = Gallery(sys.argv[1]), json.loads(sys.argv[3])
print([match.entry for match in gallery.search(query, 5)[0]])
gallery.backup(None)
try:
    gallery.forget(1)
except ReidError as error:
    print(error)
"""
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and limits")


@pytest.fixture
def file(tmp_path):
    return str(shutil.copy(FIRST / "gallery.db", tmp_path))


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, file):
    if request.param == "sqlite":
        return file
    return request.getfixturevalue("postgres").restore(FIRST / "gallery.sql")


def layout(location):
    """Each table's columns, and each index."""
    if location.startswith("postgresql"):
        columns = """SELECT table_name, column_name, data_type, is_nullable, column_default
        FROM information_schema.columns WHERE table_schema = 'reid' ORDER BY 1, ordinal_position"""
        indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'reid' ORDER BY 1"
        return sql(location, columns), sql(location, indexes)
    columns = "SELECT t.name, c.* FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY 1, 2"
    indexes = "SELECT name, sql FROM sqlite_master WHERE type = 'index' ORDER BY 1"
    with closing(sqlite3.connect(location)) as connection:
        return [connection.execute(query).fetchall() for query in (columns, indexes)]


def test_a_killed_migration_changes_nothing_and_a_whole_one_equals_a_new_gallery(location, request):
    before = layout(location)
    assert subprocess.run([sys.executable, "-c", KILLED, location]).returncode == -signal.SIGKILL
    assert layout(location) == before
    is_file = location.endswith(".db")
    new = f"{location}.new" if is_file else request.getfixturevalue("postgres").new_database()
    with Gallery(location) as gallery:
        assert_whole(gallery, EXPECTED)
        Gallery(new, gallery.model).close()
    assert layout(location) == layout(new) != before


@pytest.mark.parametrize("share", [1, 100])  # room for the journal alone, and not even for that
def test_with_no_room_it_is_read_as_it_is_and_says_why_it_cannot_be_changed(file, share):
    found, refusal = python("-c", FULL_DISK, file, share, EXPECTED["query"]).stdout.splitlines()
    assert json.loads(found) == [entry for entry, _ in EXPECTED["searches"]["plain"]]
    assert "room to write" in refusal
    with Gallery(file) as gallery:
        assert_whole(gallery, EXPECTED)


def test_a_writer_is_told_to_let_the_owner_upgrade_and_keeps_its_rights(postgres):
    url = postgres.restore(FIRST / "gallery.sql")
    sql(
        url,
        """CREATE ROLE earlier LOGIN; GRANT USAGE ON SCHEMA reid TO earlier;
        GRANT ALL ON ALL TABLES IN SCHEMA reid TO earlier;
        GRANT ALL ON ALL SEQUENCES IN SCHEMA reid TO earlier""",
    )
    with pytest.raises(StoreError, match="open it once as its owner"):
        Gallery(writer := url.replace("//reid@", "//earlier@"))
    Gallery(url).close()
    with Gallery(writer) as gallery:
        assert_whole(gallery, EXPECTED)
        assert gallery.forget(1).entries == 1


def test_names_and_cameras_with_no_break_spaces_can_still_be_found(location, caplog, monkeypatch):
    changes = """INSERT INTO people VALUES (91, 'Al\xa0Li'), (92, 'Al Li'), (93, 'Bo\xa0Li');
    UPDATE entries SET person = 90 + id, camera = 'a\xa0b' WHERE id <= 3"""
    if location.endswith(".db"):
        with closing(sqlite3.connect(location)) as connection:
            connection.executescript(changes)
    else:
        sql(location, f"SET search_path = reid; {changes}")
    monkeypatch.setattr(migration, "QUIET_UP_TO", 0)
    with Gallery(location) as gallery:
        assert len(gallery.entries(Filter(cameras="a\xa0b"))) == gallery.cameras()["a b"] == 3
        assert [gallery.forget(name).entries for name in ("Al\xa0Li", "Bo Li")] == [2, 1]
    assert "Person 91 is merged into 92" in caplog.text
    assert all(f"to format 2: {step} of 4" in caplog.text for step in (1, 4))

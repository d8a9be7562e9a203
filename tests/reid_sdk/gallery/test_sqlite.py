import dataclasses
import sqlite3
import stat
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.durability import kill_writers
from reid_sdk import Gallery, ReidError
from reid_sdk.gallery import NewEntry, Source, held_rows, local_index
from reid_sdk.gallery.sqlite import SqliteStore
from reid_sdk.matching.nearest import unit
from tests.support import python, unit_vectors


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize("exact_up_to", [10_000, 100])
@pytest.mark.parametrize("how", ["forget", "expire"])
def test_no_byte_of_an_erased_person_remains(tmp_path, monkeypatch, exact_up_to, how):
    monkeypatch.setattr(local_index, "EXACT_UP_TO", exact_up_to)
    path, rng = tmp_path / "g.db", np.random.default_rng(0)
    vectors, own = unit_vectors(1200), unit_vectors(1, seed=1) + 0.1 * unit_vectors(12, seed=2)
    thumbnail, crop = rng.bytes(3000), rng.bytes(40_000)
    with Gallery(path) as gallery:
        for at, vector in enumerate(own):  # among others, so that pages split around her rows
            gallery.add([f"S{n}" for n in rng.integers(10**6, size=100)], vectors[100 * at :][:100])
            source = f"/secret-folder/{at}.jpg"
            entry = NewEntry(vector, "Secret Name", "enrolled", "her-camera", None, source, added=1)
            entry.thumbnail, entry.crop = thumbnail, crop
            gallery.write([entry], [Source(source, 1, 1)])
        hers = f"(SELECT id FROM entries WHERE person = {gallery.person('Secret Name').person})"
        stored = [
            r[0]
            for t in ("vectors", "codes")
            for r in rows(path, f"SELECT data FROM {t} WHERE entry IN {hers}")
        ]
        traces = [b"Secret Name", b"secret-folder", b"her-camera", thumbnail[:32], crop[-32:]]
        traces += [data[8:40] for data in stored]
        traces += [row[0][:32] for row in rows(path, "SELECT mean FROM codebook")]
        before = everything_in(tmp_path)
        assert all(trace in before for trace in traces)

        gallery.forget("Secret Name") if how == "forget" else gallery.expire(3600)

        after = everything_in(tmp_path)
        assert not [trace for trace in traces if trace in after]
        assert len(gallery) == 1200


def test_an_interrupted_erasure_is_finished_by_the_next_to_open(tmp_path, monkeypatch):
    def interrupt(store):
        raise KeyboardInterrupt

    with Gallery(path := tmp_path / "g.db") as gallery, monkeypatch.context() as patch:
        gallery.add("ana", unit_vectors(200))
        patch.setattr(SqliteStore, "scrub", interrupt)
        with pytest.raises(KeyboardInterrupt):
            gallery.forget("ana")
    assert rows(path, "PRAGMA freelist_count") != [(0,)]
    Gallery(path).close()
    assert rows(path, "PRAGMA freelist_count") == rows(path, "SELECT scrub FROM state") == [(0,)]


def test_the_file_is_private_and_a_search_leaves_it_alone(tmp_path):
    with Gallery(path := tmp_path / "new" / "g.db") as gallery:
        gallery.add([str(n) for n in range(30)], unit_vectors(30), cameras="door")
        before = path.read_bytes()
        gallery.search(unit_vectors(3), camera="door", rerank=True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert everything_in(path.parent) == before


def test_other_files_are_refused_and_left_as_they_were(tmp_path):
    (tmp_path / "notes.db").write_text("not a database, but long enough to have a header" * 9)
    rows(tmp_path / "shop.db", "CREATE TABLE orders (id)")
    Gallery(tmp_path / "future.db").close()
    rows(tmp_path / "future.db", "UPDATE state SET format = 3")
    before = everything_in(tmp_path)
    causes = {
        "notes": "not a database",
        "shop": "another program",
        "future": "newer",
        "typo": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(ReidError, match=f"{name}.db.*{cause}"):
            Gallery(tmp_path / f"{name}.db", create=False)
    assert everything_in(tmp_path) == before


def test_killed_writers_lose_nothing_that_was_acknowledged(tmp_path):
    acknowledged, lost = kill_writers(tmp_path / "g.db", writers=3, kills=9)
    assert acknowledged >= 9
    assert lost == 0


FILL_THE_DISK = """
import resource, sys
import numpy as np
from reid_sdk import Gallery, ReidError
gallery = Gallery(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), -1))
try:
    while True:
        gallery.add("ana", np.ones((100, 256)))
        print(len(gallery))
except ReidError:
    assert gallery.search(np.ones(256))[0]
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_loses_nothing_that_was_acknowledged(tmp_path):
    Gallery(path := tmp_path / "g.db").close()
    counts = python("-c", FILL_THE_DISK, path, path.stat().st_size + 500_000).stdout.split()
    with Gallery(path) as gallery:
        assert len(gallery) == len(gallery.entries()) == int(counts[-1]) > 0
    assert rows(path, "PRAGMA integrity_check") == [("ok",)]


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["add", "remove", "erase"]), st.integers(1, 25)), max_size=10
    )
)
def test_the_index_follows_any_run_of_changes(model, steps):
    with pytest.MonkeyPatch.context() as patch, Gallery(None, model) as gallery:
        patch.setattr(local_index, "EXACT_UP_TO", 20)
        patch.setattr(local_index, "LONGEST_LOG", 10)
        patch.setattr(held_rows, "UNSCANNED", 12)
        held = {}
        for seed, (action, count) in enumerate(steps):
            if action == "add":
                vectors = unit_vectors(count, seed=seed)
                held |= zip(gallery.add(None, vectors), vectors, strict=True)
            else:
                getattr(gallery, action)(gone := list(held)[::2][:count])
                held = {entry: vector for entry, vector in held.items() if entry not in gone}
            query = unit_vectors(1, seed=99)[0]
            expected = sorted(held, key=lambda entry: -held[entry] @ query)
            assert [match.entry for match in gallery.search(query, 500)[0]] == expected


@pytest.mark.parametrize(("dimension", "shared"), [(256, 0), (100, 1.5), (16, 0)])
def test_codes_find_the_nearest_at_any_width_and_off_centre(model, monkeypatch, dimension, shared):
    monkeypatch.setattr(local_index, "EXACT_UP_TO", 100)
    people = unit_vectors(500, dimension) + shared * unit_vectors(1, dimension, seed=99)
    queries, *seen = (unit(people + 0.6 * unit_vectors(500, dimension, n)) for n in range(1, 12))
    vectors, queries = np.vstack(seen), queries[:30]
    manifest = model.manifest.model_copy(update={"dimension": dimension, "calibration": None})
    with Gallery(None, dataclasses.replace(model, manifest=manifest)) as gallery:
        gallery.add(None, vectors)
        found = [{match.entry - 1 for match in matches} for matches in gallery.search(queries)]
    truths = np.argsort(-queries @ vectors.T)[:, :10]
    assert np.mean([len(a & set(b)) for a, b in zip(found, truths, strict=True)]) >= 9.8

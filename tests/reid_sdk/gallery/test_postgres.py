import socket

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.errors import StoreError
from reid_sdk.gallery import NewEntry, Source
from reid_sdk.gallery import pgvector_index as store
from reid_sdk.reembedding import reembed
from tests.postgres import sql
from tests.support import unit_vectors


def test_the_graph_finds_near_entries_with_and_without_a_filter(postgres, monkeypatch):
    monkeypatch.setattr(store, "EXACT_UP_TO", 50)
    vectors = unit_vectors(400)
    with Gallery(postgres.new_database()) as gallery:
        ids = np.array(gallery.add(None, vectors, cameras=["a", "b"] * 200))
        with gallery.connection.reading() as (session, _):
            assert session.run("SELECT 1 FROM pg_indexes WHERE indexname = 'codes_graph'")
        queries = vectors[:20:2] + 0.3 * unit_vectors(10, seed=1)
        for where in (None, Filter(cameras="a")):
            assert [m[0].entry for m in gallery.search(queries, where=where)] == ids[:20:2].tolist()
        gallery.erase(ids[:1])
        assert ids[0] not in [match.entry for match in gallery.search(vectors[0])[0]]


def test_a_crash_of_the_server_loses_nothing_and_the_gallery_reconnects(postgres):
    with Gallery(postgres.new_database()) as gallery:
        gallery.add("ana", unit_vectors(3))
        postgres.stop("immediate")
        try:
            with pytest.raises(StoreError):
                len(gallery)
        finally:
            postgres.start()
        assert len(gallery) == 3


def test_erasure_leaves_no_name_in_the_planners_statistics(postgres):
    with Gallery(postgres.new_database()) as gallery:
        gallery.add(["secret", "bo", "cy"], unit_vectors(3))
        with gallery.connection.writing() as session:
            session.run("ANALYZE people")
        gallery.expire(0)
        with gallery.connection.reading() as (session, _):
            assert session.run("SELECT attname FROM pg_stats WHERE tablename = 'people'") == [
                ("id",)
            ]


@pytest.mark.parametrize("password", ["hunter2", "hun%zzter2", "a@hunter2"])
def test_no_error_shows_the_password(password):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ReidError) as caught:
            Gallery(f"postgresql://me:{password}@127.0.0.1:{unused.getsockname()[1]}/db")
    assert "ter2" not in f"{caught.value} {caught.value.__cause__} {caught.value.__context__}"


def use_fully(url):
    """Past the size at which the graph is built."""
    vectors = unit_vectors(60)
    with Gallery(url) as gallery, Gallery(url) as other:
        gallery.add(["ana", *[None] * 59], vectors)
        with gallery.claim("/a") as mine, other.claim("/a") as theirs:
            assert (mine, theirs) == (True, False)
            gallery.write([NewEntry(-vectors[1], source="/a")], [Source("/a", 1, 1)])
        with other.claim("/a") as theirs:
            assert theirs
        assert other.identify(vectors[0])[0].name == "ana"
        assert other.search(vectors[7], 1)[0][0].entry == 8
        assert gallery.forget("ana").entries == 1


def test_it_works_behind_pgbouncer_and_leaves_no_setting_behind(postgres, monkeypatch):
    monkeypatch.setattr(store, "EXACT_UP_TO", 50)
    direct = postgres.new_database()
    settings = "SELECT name, setting FROM pg_settings WHERE name IN ('search_path', 'jit')"
    with postgres.pooled(direct, size=3) as url:
        use_fully(url)
        assert [sql(url, settings) for _ in range(6)] == [sql(direct, settings)] * 6


def test_a_role_that_owns_only_the_schema_is_told_what_it_needs_and_then_works(postgres, caplog):
    admin = postgres.new_database()
    sql(admin, "CREATE ROLE tenant LOGIN")
    url = admin.replace("//reid@", "//tenant@")
    with pytest.raises(StoreError, match="can allow it with") as refusal:
        Gallery(url)
    sql(admin, str(refusal.value).partition("with: ")[2])
    use_fully(url)
    assert not caplog.records


def test_a_role_that_owns_no_table_works_and_says_what_it_cannot_do(postgres, monkeypatch, caplog):
    monkeypatch.setattr(store, "EXACT_UP_TO", 50)
    Gallery(admin := postgres.new_database()).close()
    sql(admin, "CREATE ROLE writer LOGIN")
    url = admin.replace("//reid@", "//writer@")
    with pytest.raises(StoreError, match="can allow it with") as refusal:
        Gallery(url)
    sql(admin, str(refusal.value).partition("with: ")[2])
    use_fully(url)
    graph, vacuum = caplog.messages
    sql(admin, graph.partition("runs: ")[2])
    assert "may not vacuum" in vacuum
    with pytest.raises(StoreError, match="owns its tables"):
        reembed(url, "default-fp16")
    assert sql(admin, "SELECT scrub > 0 FROM reid.state") == [(True,)]
    Gallery(admin).close()
    assert sql(admin, "SELECT scrub FROM reid.state") == [(0,)]

import socket

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReidError
from reid_sdk.errors import StoreError
from reid_sdk.gallery import postgres as store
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

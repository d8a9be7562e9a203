import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from inspect import signature
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from reid_sdk import Filter, ReIdentifier, ReidError
from reid_sdk.errors import GalleryError, ImageError, UnknownPersonError
from reid_sdk.gallery import NewEntry
from reid_sdk.images import encode_png
from reid_sdk.images.figures import draw_figure
from serving.client import Client
from serving.protocol.errors import LimitError
from tests.serving.support import (
    figure,
    fingerprint_model,
    metric,
    model_held,
    png,
    running,
    until,
)
from tests.support import write_figure

NOON = datetime(2026, 5, 1, 12, tzinfo=timezone(timedelta(hours=2)))


@pytest.mark.parametrize(
    "name",
    ["embed", "embed_boxes", "enroll", "search", "sightings", "identify", "nearest", "forget"],
)
def test_methods_are_the_facades(name):
    assert signature(getattr(Client, name)) == signature(getattr(ReIdentifier, name))


def test_every_form_of_picture_and_any_number(tmp_path):
    large, file = draw_figure(1), write_figure(tmp_path / "é 人.jpg", 2)
    forms = [large, encode_png(large), PIL.Image.fromarray(large), file, str(file), large[..., 0]]
    with running(images=4) as server:
        for call in (
            lambda reid: reid.embed(iter(forms * 2)),
            lambda reid: reid.embed(large, color="rgb"),
            lambda reid: reid.embed([]),
            lambda reid: reid.embed_boxes(large, [[0, 0, 50, 90], [9, 9, 2, 2]], color="rgb"),
        ):
            np.testing.assert_allclose(call(server.client), call(server.reid), atol=1e-5)
        assert len(server.client.search(forms)) == len(server.client.identify(forms)) == 6
        with pytest.raises(LimitError, match="4 images"):
            server.client.enroll("ana", forms)
        assert len(server.reid.gallery) == 0


def test_pictures_are_grouped_to_fit_the_body_limit():
    with running(body_bytes=150_000) as server:
        assert len(server.client.embed([figure(1)] * 30)) == 30


@pytest.mark.parametrize("matcher", [False, True])
def test_answers_equal_the_librarys(matcher):
    with running(fingerprint_model(matcher=matcher)) as server:
        client, reid = server.client, server.reid
        for n in range(5):
            when = NOON + timedelta(hours=n)
            client.enroll(f"{n}/é", [figure(n), figure(n, 1)], camera=f"c{n % 2}", time=when)
        queries = [figure(1), figure(2), figure(77)]
        assert [m and m.name for m in client.identify(queries)] == ["1/é", "2/é", None]
        assert [m.reason for m in client.nearest(queries)] == [None, None, "low score"]
        ours, theirs = (r.sightings(figure(1)) for r in (client, reid))
        assert [m.entry for m in ours.matches] == [m.entry for m in theirs.matches] == [3, 4]
        with pytest.raises(GalleryError, match="a camera cannot hold"):
            client.identify(queries, camera="a\x01")
        filters = [
            None,
            Filter(cameras="c0"),
            Filter(cameras=[]),
            Filter(since=NOON + timedelta(hours=2), until=NOON.timestamp() + 4 * 3600),
            Filter(people={2, 3}, kinds=["enrolled"], named=True, added_since=0),
        ]
        for where in filters:
            for ours, theirs in zip(
                *(r.search(queries, 3, where=where) for r in (client, reid)), strict=True
            ):
                assert ours == [replace(m, score=pytest.approx(m.score, abs=1e-5)) for m in theirs]
            assert client.entries(where) == reid.gallery.entries(where)
        by_entry = server.http.post("/v1/search", files={"entries": (None, "1")})
        assert len(by_entry.json()["matches"][0]) == 9
        if matcher:
            with pytest.raises(ImageError, match="cannot be pooled"):
                client.search(queries, pool=True)
        else:
            [ours], [theirs] = (r.search(queries, pool=True) for r in (client, reid))
            assert [m.score for m in ours] == pytest.approx([m.score for m in theirs], abs=1e-5)
            for pictures in (queries[:1] * 2, queries[:2], queries[1:]):
                [ours], [theirs] = (r.identify(pictures, pool=True) for r in (client, reid))
                assert (ours and ours.entry) == (theirs and theirs.entry)


def test_a_name_of_digits_is_not_an_id(server):
    client = server.client
    ana, one = client.enroll("ana", png(1)), client.enroll("1", png(2), keep_pictures=False)
    assert client.enroll(np.int64(ana), png(3)) == ana == 1
    assert server.reid.gallery.thumbnail(2) is None
    assert client.thumbnail(1) == server.reid.gallery.thumbnail(1)
    with pytest.raises(GalleryError, match="another person has that name"):
        client.rename(one, "ana")
    assert client.forget("1").entries == client.erase([3]).entries == 1
    assert [(p.name, p.entries) for p in client.people()] == [("ana", 1)]
    with pytest.raises(UnknownPersonError):
        client.forget(one)


def test_errors_name_the_callers_item(idle_server, tmp_path):
    (broken := tmp_path / "broken.jpg").write_bytes(b"words")
    for image, name in [(broken, "broken.jpg"), (tmp_path / "no.jpg", "no.jpg"), (b"", "image 1")]:
        with pytest.raises(ImageError, match=name):
            idle_server.client.enroll("ana", [png(1), image])
    with pytest.raises(GalleryError, match="time zone"):
        idle_server.client.enroll("ana", png(1), time=NOON.replace(tzinfo=None))
    with pytest.raises(ImageError, match="at least one"):
        idle_server.client.enroll("ana", [])


def test_a_server_that_is_away_is_one_line():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ReidError, match=f"no answer from {address}"):
            Client(f"http://{address}", timeout=5).embed(png(1))


def test_a_full_server_is_asked_again():
    refused = 'reid_requests_total{route="/v1/embed",status="503"}'
    with running(queue=1) as server, Client(server.url) as client, ThreadPoolExecutor() as pool:
        with model_held(server):
            calls = [pool.submit(client.embed, png(n)) for n in range(2)]
            until(lambda: metric(server.http, refused))
        assert [len(call.result()) for call in calls] == [1, 1]


def test_a_whole_scene_is_embedded_but_never_taken_for_a_person(server):
    for scene in (np.zeros((240, 320, 3), np.uint8), encode_png(np.zeros((240, 320, 3), np.uint8))):
        assert len(server.client.embed(scene)) == 1
        with pytest.raises(ImageError, match="whole scene"):
            server.client.enroll("ana", scene)


def test_a_filter_takes_one_value_or_several_as_the_library_does(server):
    server.reid.gallery.write([NewEntry(np.ones(96), "ana", source="/a.png")])
    for where in (Filter(people=1), Filter(people=np.arange(1, 3)), Filter(source=Path("/a.png"))):
        assert server.client.entries(where) == server.reid.gallery.entries(where) != []

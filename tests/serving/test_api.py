import io
import json
import logging
from datetime import UTC, datetime

import numpy as np
import PIL.Image
import pytest

from reid_sdk.images import decode, encode_png
from tests.serving.support import figure, images, jpeg, metric, png, refusal, running


def frame_of(*people):
    return encode_png(np.hstack([figure(person) for person in people]))


def test_the_bundled_model_answers_as_the_library_does():
    pictures = [jpeg(n) for n in range(19)] + [png(0)]
    with running("default") as server:
        for part in (pictures, pictures[:1], pictures[:9], pictures[-1:]):
            expected = server.reid.embed(part)
            text = server.http.post("/v1/embed", files=images(*part)).json()
            np.testing.assert_allclose(text["embeddings"], expected, atol=1e-5)
            accept = {"Accept": "application/octet-stream"}
            raw = server.http.post("/v1/embed", files=images(*part), headers=accept)
            shape = [int(n) for n in raw.headers["X-Shape"].split(",")]
            assert np.array_equal(
                np.frombuffer(raw.content, "<f4").reshape(shape), np.float32(text["embeddings"])
            )


@pytest.mark.parametrize(
    "boxes", [[[64, 0, 128, 128], [5, 5, 5, 50], [-20, -5, 64, 900], [900, 0, 950, 9]], []]
)
def test_a_frame_gives_a_row_for_each_box(idle_server, boxes):
    frame = frame_of(1, 2)
    answer = idle_server.http.post(
        "/v1/embed", files={"frame": frame}, data={"boxes": json.dumps(boxes)}
    )
    found = np.reshape(answer.json()["embeddings"], (-1, 96))
    np.testing.assert_allclose(found, idle_server.reid.embed_boxes(frame, boxes), atol=1e-5)


def test_boxes_are_on_the_upright_picture(idle_server):
    file, tags = io.BytesIO(), PIL.Image.Exif()
    tags[0x0112] = 6
    PIL.Image.fromarray(np.rot90(figure(1))).save(file, "JPEG", exif=tags)
    answer = idle_server.http.post(
        "/v1/embed", files={"frame": file.getvalue()}, data={"boxes": "[[0, 0, 64, 128]]"}
    )
    expected = idle_server.reid.embed(file.getvalue())
    np.testing.assert_allclose(answer.json()["embeddings"], expected, atol=1e-5)


def test_enrolling_a_box_keeps_it_and_an_empty_one_keeps_nothing(server):
    def enroll(boxes):
        fields = {"name": "ana", "boxes": boxes, "camera": "door", "time": "1700000000"}
        return server.http.post("/v1/enroll", files={"frame": frame_of(1, 2)}, data=fields)

    assert refusal(enroll("[[0,0,9,9],[3,3,3,3]]")) == (422, "box 1 has no pixels inside the frame")
    assert refusal(enroll("[]"))[0] == 422
    assert len(server.reid.gallery) == 0
    assert enroll("[[64,-4,500,128]]").json() == {"person": 1, "added": 1}
    [entry] = server.reid.gallery.entries()
    assert (entry.box, entry.camera) == ((64, 0, 128, 128), "door")
    assert entry.time == datetime.fromtimestamp(1_700_000_000, UTC)
    assert server.reid.identify(figure(2))[0].name == "ana"
    for path in ("entries/1", "people/1"):
        kept = decode(server.http.get(f"/v1/{path}/thumbnail").content)
        assert np.abs(kept.astype(int) - figure(2)).mean() < 5


def test_a_search_by_entry_leaves_that_entry_out(server):
    ids = server.reid.gallery.add(None, server.reid.embed([png(1), png(2), png(1)]))
    answer = server.http.post("/v1/search", files={"entries": (None, "1"), "k": (None, "2")})
    assert [match["entry"] for match in answer.json()["matches"][0]] == [ids[2], ids[1]]


def test_lists_come_in_pages(server):
    server.reid.gallery.add(list("abcd"), server.reid.embed([png(n) for n in range(4)]))
    for path in ("people", "entries"):
        first = server.http.get(f"/v1/{path}?limit=2").json()
        last = server.http.get(f"/v1/{path}?limit=2&after={first['next']}").json()
        assert [row["name"] for row in first[path] + last[path]] == list("abcd")
        assert last["next"] is None


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("search", {"camra": "door"}, "camra: Extra inputs"),
        ("search", {"since": "2026-01-01T10:00"}, "timezone"),
        ("search", {"since": "20260501"}, "looks like a date"),
        ("search", {"k": "0"}, "k: "),
        ("search", {"k": ["1", "2"]}, "'k' is given twice"),
        ("search", {"entries": "1"}, "give one of: images, frame with boxes, entries"),
        ("embed", {"boxes": "[[1,2,3,4]]"}, "frame and boxes go together"),
        ("embed", {"boxes": "[[1,2,3,NaN]]"}, "finite"),
        ("enroll", {}, "give one of: name, person"),
        ("enroll", {"name": b"caf\xe9"}, "'name' is not UTF-8"),
    ],
)
def test_a_mistake_is_named(idle_server, path, fields, cause):
    status, detail = refusal(
        idle_server.http.post(f"/v1/{path}", files=images(png(1)), data=fields)
    )
    assert status == 422
    assert cause in detail


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"words", "not one of"), (jpeg(1)[:900], "cut off")]
)
def test_a_bad_picture_is_named(idle_server, data, cause):
    status, detail = refusal(idle_server.http.post("/v1/embed", files=images(jpeg(0), data)))
    assert status == 422
    assert detail.startswith("image 1 (1.jpg): ")
    assert cause in detail


def test_a_server_with_no_gallery_acknowledges_no_enrolment():
    with running(can_enroll=False) as server:
        answer = server.http.post("/v1/enroll", files=images(png(1)), data={"name": "ana"})
    assert answer.status_code == 409
    assert "--gallery" in answer.json()["detail"]


def test_the_audit_holds_ids_and_no_names(server, caplog):
    caplog.set_level(logging.INFO, "serving.audit")
    person = server.client.enroll("Ana Secret", png(1), camera="Ana's office")
    server.client.search(png(1))
    server.client.identify(png(1))
    server.client.entries()
    server.client.rename("Ana Secret", "Ana Hidden")
    server.client.forget("Ana Hidden")
    server.http.post("/v1/forget", json={"who": "Ana Hidden"})
    lines = [json.loads(r.message) for r in caplog.records if r.name == "serving.audit"]
    assert [(n["audit"], n["outcome"], n.get("person") or n.get("people")) for n in lines] == [
        ("enroll", "done", person),
        ("search", "done", [person]),
        ("identify", "done", [person]),
        ("list", "done", [person]),
        ("rename", "done", person),
        ("forget", "done", person),
        ("forget", "UnknownPersonError", None),
    ]
    assert {line["client"] for line in lines} == {"127.0.0.1"}
    assert "Ana" not in caplog.text + server.http.get("/metrics").text


def test_metrics_count_by_route_and_never_by_what_was_asked(server):
    server.client.embed([png(1), png(2)])
    for path in ("/v1/people/7", "/v1/people/8", "/v1/ana"):
        server.http.get(path)
    for route, status, count in [
        ("/v1/embed", 200, 1),
        ("/v1/people/{id}", 404, 2),
        ("other", 404, 1),
    ]:
        assert (
            metric(server.http, f'reid_requests_total{{route="{route}",status="{status}"}}')
            == count
        )
    assert metric(server.http, "reid_batch_pictures_sum") == 2

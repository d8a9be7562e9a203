import io
import socket
import struct
import zlib
from contextlib import ExitStack

import httpx
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk.images import encode_jpeg, encode_png
from serving.client import Client
from serving.protocol.errors import AuthError, RequestError
from serving.protocol.schemas import Enrolment
from serving.service.forms import parse_form
from tests.serving.support import figure, images, jpeg, metric, png, refusal, running, until

FORM = "multipart/form-data; boundary=b"


def send_head(server, *lines):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = ["POST /v1/embed HTTP/1.1", "Host: localhost", f"Content-Type: {FORM}", *lines]
    connection.sendall("\r\n".join([*head, "", ""]).encode())
    return connection


def png_claiming(width, height):
    """Decoding this would fail, so a refusal for its size comes from the header."""
    header = b"IHDR" + struct.pack(">II", width, height) + png(1)[24:29]
    return png(1)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(1)[33:]


def test_every_route_of_the_api_needs_the_key(monkeypatch):
    with running(key="open sesame") as server:
        paths = server.http.get("/openapi.json").json()["paths"]
        for path, operations in paths.items():
            for method, operation in operations.items():
                for header in ("", "Bearer open", "Basic open sesame"):
                    url, headers = path.replace("{id}", "1"), {"Authorization": header}
                    answer = server.http.request(method, url, headers=headers)
                    assert answer.status_code == (401 if path.startswith("/v1/") else 200)
                assert ("security" in operation) == path.startswith("/v1/")
        with Client(server.url) as client, pytest.raises(AuthError):
            client.people()
        monkeypatch.setenv("REID_API_KEY", "open sesame\n")
        with Client(server.url) as client:
            assert client.people() == []
        behind_a_proxy = {"Host": "reid.example", "Authorization": "bearer open sesame"}
        assert server.http.get("/v1/people", headers=behind_a_proxy).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:1234", "Origin": "http://[::1]:1234"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_without_a_key_only_this_machine_and_our_page(idle_server, headers, status):
    assert idle_server.http.get("/v1/people", headers=headers).status_code == status
    answer = idle_server.http.post("/v1/embed", files=images(png(1)), headers=headers)
    assert answer.status_code == status


def test_a_link_from_elsewhere_opens_the_page(idle_server):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert idle_server.http.get("/", headers=headers).status_code == 200


def test_a_path_or_url_is_never_opened(idle_server, tmp_path):
    (file := tmp_path / "real.png").write_bytes(png(1))
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        for text in (str(file), file.as_uri(), f"http://127.0.0.1:{bystander.getsockname()[1]}/"):
            for part in ((None, text), (text, b"")):
                assert idle_server.http.post("/v1/embed", files={"images": part}).status_code == 422
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert idle_server.http.get("/page/..%2Fcli.py").status_code == 404


def test_a_large_body_is_refused_before_it_is_sent(idle_server):
    with send_head(idle_server, f"Content-Length: {32 * 2**20 + 1}") as connection:
        assert connection.recv(999).startswith(b"HTTP/1.1 413")


def test_a_body_of_unstated_length_is_counted():
    with running(body_bytes=50_000) as server:
        chunks = iter([bytes(20_000)] * 3)
        answer = server.http.post("/v1/embed", content=chunks, headers={"Content-Type": FORM})
        assert refusal(answer) == (413, "the body is over the limit of 50,000 bytes")
        assert metric(server.http, "reid_held_bytes") == 0


def test_headers_have_a_limit(idle_server):
    with socket.create_connection(("127.0.0.1", idle_server.port), timeout=30) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nCookie: " + b"a" * 2**16)
        assert connection.recv(999).startswith(b"HTTP/1.1 400")


def test_stalled_uploads_hold_room_for_what_they_sent_and_give_it_back():
    with running(body_bytes=50_000, stall_seconds=60) as server:
        stalled = [send_head(server, "Content-Length: 50000") for _ in range(8)]
        stalled += [send_head(server, "Transfer-Encoding: chunked") for _ in range(8)]
        until(lambda: metric(server.http, "reid_open_requests") == 16)
        assert server.http.post("/v1/embed", files=images(jpeg(1))).status_code == 200
        for connection in stalled[:8]:
            connection.sendall(bytes(49_999))
        until(lambda: metric(server.http, "reid_held_bytes") == 8 * 49_999)
        assert server.http.post("/v1/embed", files=images(jpeg(1))).status_code == 503
        stalled[-1].sendall(b"10\r\n" + bytes(16) + b"\r\n")
        assert stalled[-1].recv(999).startswith(b"HTTP/1.1 503")
        for connection in stalled:
            connection.close()
        until(lambda: metric(server.http, "reid_held_bytes") == 0)
        assert server.http.post("/v1/embed", files=images(jpeg(1))).status_code == 200
    with running(wait_seconds=0.05) as server, send_head(server, "Content-Length: 9") as late:
        assert late.recv(999).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("limits", [{"requests": 4}, {"connections": 6}, {"body_bytes": 50_000}])
def test_stalled_uploads_keep_nobody_out(limits):
    with running(stall_seconds=1e-3, **limits) as server, ExitStack() as stalled:
        for _ in range(12):
            connection = stalled.enter_context(send_head(server, "Content-Length: 50000"))
            connection.sendall(bytes(49_999))
            assert server.http.get("/readyz", headers={"Connection": "close"}).status_code == 200
        until(lambda: server.http.post("/v1/embed", files=images(jpeg(1))).status_code == 200)
        assert metric(server.http, "reid_open_requests") >= 4


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8_001, 10_000, 60_000])
def test_pixels_are_counted_from_the_header(idle_server, side):
    at = jpeg(1).index(b"\xff\xc0") + 5
    large_jpeg = jpeg(1)[:at] + struct.pack(">HH", side, side) + jpeg(1)[at + 4 :]
    for picture in (png_claiming(side, side), large_jpeg):
        status, detail = refusal(idle_server.http.post("/v1/embed", files=images(picture)))
        assert status == 413
        assert "64 megapixels" in detail


def test_each_limit_takes_its_last_and_refuses_the_next():
    def embed(*pictures):
        return server.http.post("/v1/embed", files=images(*pictures)).status_code

    def boxes(count, side):
        fields = {"boxes": str([[0, 0, side, side]] * count)}
        return server.http.post("/v1/embed", files={"frame": full}, data=fields).status_code

    full, over = (encode_jpeg(np.zeros((100, width, 3), np.uint8)) for width in (100, 101))
    tiny = encode_png(np.zeros((2, 2, 3), np.uint8))
    with running(images=6, pixels=10_000) as server:
        assert (embed(full), embed(over)) == (200, 413)
        assert (embed(*[tiny] * 6), embed(*[tiny] * 7)) == (200, 413)
        assert (embed(*[full] * 4), embed(*[full] * 5)) == (200, 413)
        assert (boxes(6, 2), boxes(7, 2), boxes(4, 100), boxes(5, 100)) == (200, 413, 200, 413)
        for k, status in ((5000, 200), (5001, 413)):
            answer = server.http.post("/v1/search", files=images(tiny, tiny), data={"k": k})
            assert answer.status_code == status


@given(st.lists(st.binary(), min_size=1, max_size=4), st.text(min_size=1), st.data())
def test_a_form_is_read_whole_or_refused(pictures, name, data):
    pictures = [b"\r\n--" + picture for picture in pictures]
    request = httpx.Request(
        "POST", "http://127.0.0.1", files=images(*pictures), data={"name": name}
    )
    kind, body = request.headers["Content-Type"], request.read()
    form = parse_form(Enrolment, kind, body, 4)
    assert ([upload.data for upload in form.images], form.name) == (pictures, name)
    with pytest.raises(RequestError):
        parse_form(Enrolment, kind, body[: data.draw(st.integers(0, len(body) - 3))], 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_a_damaged_picture_is_never_our_fault(idle_server, kind):
    file, tags, rng = io.BytesIO(), PIL.Image.Exif(), np.random.default_rng(0)
    tags[0x0112] = 6
    PIL.Image.fromarray(figure(1)[::4, ::4]).save(file, kind, exif=tags)
    for _ in range(40):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[rng.integers(0, 140, 2)] = rng.integers(0, 256, 2)
        answer = idle_server.http.post("/v1/embed", files=images(data.tobytes()))
        assert answer.status_code in (200, 413, 422)

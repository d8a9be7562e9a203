import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reid_sdk.io.files import draft_of
from reid_sdk.model.download import DownloadError, HubFile, Published, Remote

GRAPH, WEIGHTS = b"<net/>", bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        moved = self.path.startswith("/moved")
        body = self.server.files.get(self.path, b"")
        self.send_response(302 if moved else 200 if body else 404)
        self.send_header("Location", self.path.removeprefix("/moved"))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.delenv("REID_MIRROR")
    monkeypatch.setenv("REID_MODELS", str(tmp_path / "models"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/1/net.xml": GRAPH, "/1/net.bin": WEIGHTS}
        server.asked, server.cut = [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def release(folder, graph=GRAPH):
    return tuple(
        Remote(f"{folder}/{name}", len(data), f"sha384:{hashlib.sha384(data).hexdigest()}")
        for name, data in {"net.xml": graph, "net.bin": WEIGHTS}.items()
    )


def kept(tmp_path):
    return {p.name: p.read_bytes() for p in (tmp_path / "models").iterdir() if p.suffix != ".lock"}


def test_files_are_fetched_once_and_redirects_are_followed(server, tmp_path):
    network = Published([release(f"{server.url}/moved/1")])
    assert not network.is_kept()
    assert [network.fetch(), network.fetch()] == [tmp_path / "models/net.xml"] * 2
    assert kept(tmp_path) == {"net.xml": GRAPH, "net.bin": WEIGHTS}
    assert server.asked.count("/1/net.bin") == 1


@pytest.mark.parametrize(
    ("body", "cut", "cause"),
    [
        (WEIGHTS[::-1], None, "checksum"),
        (WEIGHTS + b"more", None, "checksum"),
        (b"<html>Sign in</html>", None, "checksum"),
        (b"", None, "answers 404"),
        (WEIGHTS, 1000, "closed connection"),
    ],
    ids=["altered", "longer", "a portal's page", "gone", "broken off"],
)
def test_a_bad_download_leaves_nothing_and_can_be_tried_again(server, tmp_path, body, cut, cause):
    network = Published([release(f"{server.url}/1")])
    server.files["/1/net.bin"], server.cut = body, cut
    with pytest.raises(DownloadError, match=f"cannot download net.bin from 127.0.0.1: .*{cause}"):
        network.fetch()
    assert not kept(tmp_path)
    server.files["/1/net.bin"], server.cut = WEIGHTS, None
    assert network.fetch().read_bytes() == GRAPH


def test_another_release_serves_whole_when_the_first_is_gone(server, tmp_path):
    server.files["/0/net.xml"] = b"<old/>"
    network = Published([release(f"{server.url}/0", b"<old/>"), release(f"{server.url}/1")])
    assert network.fetch() == network.fetch()
    assert kept(tmp_path) == {"net.xml": GRAPH, "net.bin": WEIGHTS}


def test_files_put_there_by_hand_are_checked_and_never_replaced(server, tmp_path):
    network, folder = Published([release(f"{server.url}/1")]), tmp_path / "models"
    folder.mkdir()
    (folder / "net.xml").write_bytes(GRAPH)
    (folder / "net.bin").write_bytes(WEIGHTS)
    assert network.fetch() == folder / "net.xml"
    (folder / "net.bin").write_bytes(WEIGHTS[::-1])
    with pytest.raises(DownloadError, match=r"net\.bin is damaged"):
        network.fetch()
    assert kept(tmp_path)["net.bin"] == WEIGHTS[::-1]
    assert (server.asked, len(list(folder.iterdir()))) == ([], 2)


def test_processes_share_one_download(server, tmp_path):
    network = Published([release(f"{server.url}/1")])
    script = f"from reid_sdk.model.download import *; {network!r}.fetch()"
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert server.asked == ["/1/net.xml", "/1/net.bin"]


def test_the_draft_of_a_killed_download_is_removed(server, tmp_path):
    (tmp_path / "models").mkdir()
    draft_of(tmp_path / "models/net.bin", "0" * 12).write_bytes(WEIGHTS[:9])
    Published([release(f"{server.url}/1")]).fetch()
    assert kept(tmp_path) == {"net.xml": GRAPH, "net.bin": WEIGHTS}


def test_a_mirror_stands_in_for_the_maker(server, monkeypatch):
    monkeypatch.setenv("REID_MIRROR", f"{server.url}/1/")
    assert Published([release(f"{server.url}/maker")]).fetch().read_bytes() == GRAPH


@pytest.mark.skipif(sys.platform != "linux", reason="the cache is elsewhere")
def test_the_users_cache_is_the_default_folder(server, monkeypatch, tmp_path):
    monkeypatch.delenv("REID_MODELS")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert Published([release(f"{server.url}/1")]).fetch() == tmp_path / "reid-sdk/models/net.xml"


def test_a_folder_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "models").write_text("a file")
    with pytest.raises(DownloadError, match="set REID_MODELS to another folder"):
        Published([release(f"{server.url}/1")]).fetch()


def test_with_no_connection_the_error_says_where_to_put_the_files(monkeypatch, tmp_path):
    monkeypatch.setenv("REID_MODELS", str(tmp_path))
    with pytest.raises(DownloadError, match=rf"put net\.xml and net\.bin in {tmp_path}"):
        Published([release(os.environ["REID_MIRROR"])]).fetch()


def test_a_hub_file_is_kept_in_the_folder_and_then_found_there(monkeypatch, tmp_path):
    monkeypatch.setenv("REID_MODELS", str(tmp_path / "models"))
    (cached := tmp_path / "cached").write_bytes(WEIGHTS)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: str(cached))
    network = HubFile("acme/net", "model.safetensors", len(WEIGHTS))
    assert network.fetch() == cached
    assert network.keep() == network.fetch() == tmp_path / "models/acme/net/model.safetensors"
    assert network.fetch().read_bytes() == WEIGHTS

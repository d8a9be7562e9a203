"""`reid serve` as it is run: in a process, which is stopped, killed or loses its database."""

import itertools
import json
import shutil
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from benchmarks.server_process import ServerProcess
from reid_sdk import Gallery, ReidError
from reid_sdk.errors import StoreError, UnknownPersonError
from serving.client import Client
from tests.serving.support import fingerprint_model, images, metric, png, running, until
from tests.support import error_of, missing


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "fingerprint.onnx"
    fingerprint_model().save(path)
    return path


@contextmanager
def enrolling(url):
    """Four clients enrol two pictures a person. Yields the acknowledged names, and the errors."""
    acknowledged, errors, numbers, stop = [], [], itertools.count(), threading.Event()
    pictures = [png(1), png(2)]

    def work():
        while not stop.is_set():
            name = f"person {next(numbers)}"
            try:
                client.enroll(name, pictures)
                acknowledged.append(name)
            except ReidError as error:
                errors.append(error)
                stop.wait(0.05)

    with Client(url) as client, ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        try:
            yield acknowledged, errors
        finally:
            stop.set()
    for worker in workers:
        worker.result()


def assert_kept(location, acknowledged):
    with Gallery(location, create=False) as gallery:
        people = gallery.people()
    assert set(acknowledged) <= {person.name for person in people}
    assert {person.entries for person in people} == {2}


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_kill_under_load_loses_no_acknowledged_enrolment(store, model, tmp_path, request):
    gallery = (
        tmp_path / "g.db" if store == "sqlite" else request.getfixturevalue(store).new_database()
    )
    with (
        ServerProcess("--gallery", gallery, "--model", model) as server,
        enrolling(server.url) as (acknowledged, errors),
    ):
        until(lambda: len(acknowledged) >= 40)
        server.process.kill()
        until(lambda: errors)
    assert_kept(gallery, acknowledged)


def test_it_outlives_a_crash_of_postgresql(postgres):
    url = postgres.new_database()
    with running(gallery=url) as server, enrolling(server.url) as (acknowledged, errors):
        until(lambda: len(acknowledged) >= 20)
        postgres.stop("immediate")
        try:
            until(lambda: len(errors) >= 4)
            assert server.http.get("/readyz").status_code == 503
            assert server.http.get("/healthz").status_code == 200
            assert len(server.client.embed(png(1))) == 1
            before = len(acknowledged)
        finally:
            postgres.start()
        until(lambda: len(acknowledged) >= before + 20)
        assert server.http.get("/readyz").status_code == 200
    assert {type(error) for error in errors} == {StoreError}
    assert not any(str(postgres.port) in str(error) for error in errors)
    assert_kept(url, acknowledged)


def test_replicas_see_each_others_enrolments_and_erasures(postgres, model):
    url = postgres.new_database()
    with (
        running(gallery=url) as here,
        ServerProcess("--gallery", url) as there,
        Client(there.url) as other,
    ):
        for one, two in itertools.permutations([here.client, other]):
            assert two.identify(png(1)) == [None]
            person = one.enroll("ana", png(1))
            assert two.identify(png(1))[0].person == person
            two.forget("ana")
            assert one.search(png(1)) == [[]]
            with pytest.raises(UnknownPersonError):
                one.forget(person)


def test_a_stop_finishes_what_was_accepted_and_logs_nothing_private(model, tmp_path):
    gallery, audit, key = tmp_path / "g.db", tmp_path / "audit.jsonl", "a-long-secret"
    form = httpx.Request(
        "POST", "http://127.0.0.1", files=images(png(1), png(2)), data={"name": "Ana"}
    )
    form.headers["Authorization"] = f"Bearer {key}"
    head = "".join(f"{name}: {value}\r\n" for name, value in form.headers.items())
    with (
        ServerProcess(
            "--gallery", gallery, "--model", model, "--audit-log", audit, key=key
        ) as server,
        httpx.Client(base_url=server.url, trust_env=False) as http,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as upload,
    ):
        http.get("/v1/Ana", headers={"Authorization": f"Bearer {key}!"})
        http.post(
            "/v1/embed",
            content=b"Ana",
            headers={n: form.headers[n] for n in ("Authorization", "Content-Type")},
        )
        upload.sendall(f"POST /v1/enroll HTTP/1.1\r\n{head}\r\n".encode() + form.read()[:99])
        until(lambda: metric(http, "reid_open_requests") == 1)
        server.process.terminate()
        with pytest.raises(httpx.TransportError):
            until(lambda: not http.get("/healthz").is_success)
        upload.sendall(form.read()[99:])
        assert upload.recv(999).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        assert [line.split()[0] for line in server.log.splitlines()] == [str(gallery), "Serving"]
    assert_kept(gallery, ["Ana"])
    assert json.loads(audit.read_text())["audit"] == "enroll"
    assert audit.stat().st_mode & 0o077 == 0


def test_https(model, tmp_path):
    if not shutil.which("openssl"):
        missing("no openssl on the PATH")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", cert, "-keyout", key], check=True)
    with ServerProcess("--model", model, "--tls-cert", cert, "--tls-key", key) as server:
        trusting = ssl.create_default_context(cafile=cert)
        info = httpx.get(f"{server.url}/v1/info", verify=trusting, trust_env=False)
        assert (info.url.scheme, info.json()["can_enroll"]) == ("https", False)


def test_refusals_to_start_are_one_line_and_make_no_gallery(tmp_path, monkeypatch):
    gallery = ("--gallery", tmp_path / "g.db")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = ("--port", taken.getsockname()[1])  # so that not even a broken guard could listen
        assert "REID_API_KEY" in error_of("serve", "--host", "0.0.0.0", *port, *gallery)
        assert "cannot listen" in error_of("serve", *port, *gallery)
        monkeypatch.setenv("REID_API_KEY", " ")
        assert "empty" in error_of("serve", *port, *gallery)
    assert not list(tmp_path.iterdir())

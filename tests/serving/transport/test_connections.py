"""Clients that go quiet, or are very slow, lose their connection and keep nobody else out."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from serving.protocol.limits import Limits
from serving.transport import connections
from tests.serving.support import images, jpeg, metric, model_held, running, until

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
UPLOAD = b"POST /v1/embed HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def test_a_connection_that_says_nothing_is_closed():
    with running(idle_seconds=0.2) as server, connect(server) as silent:
        assert silent.recv(1) == b""


@pytest.mark.parametrize(
    "start",
    [b"GET /", HEALTH + b"GET /", UPLOAD],
    ids=["first headers", "later headers", "a body that was refused"],
)
def test_a_trickle_does_not_keep_a_connection_open(start):
    def is_refused():
        with suppress(ConnectionError):
            slow.sendall(b"a")
            return False
        return True

    with running(key="secret", idle_seconds=0.2) as server, connect(server) as slow:
        slow.sendall(start)
        until(is_refused)


def test_answers_that_are_never_read_are_dropped():
    with running(idle_seconds=0.5) as server, socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect(("127.0.0.1", server.port))
        deaf.sendall(HEALTH.replace(b"/healthz", b"/page/search.js") * 2_000)  # over 10 MB back
        until(lambda: server.connections)
        [connection] = server.connections
        until(lambda: not server.connections)
        assert connection.pipeline


def test_a_connection_in_use_outlasts_the_idle_time():
    with running(idle_seconds=1) as server, connect(server) as busy:
        for _ in range(12):
            busy.sendall(HEALTH)
            answer = b""
            while not answer.endswith(b"}"):
                part = busy.recv(999)
                assert part
                answer += part
            time.sleep(0.1)


def test_slow_work_of_ours_is_not_counted_against_the_client():
    with running(idle_seconds=0.5) as server, ThreadPoolExecutor() as pool:
        with model_held(server):
            answer = pool.submit(server.http.post, "/v1/embed", files=images(jpeg(1)))
            until(lambda: server.service.queue.used)
            time.sleep(1.2)
        assert answer.result().status_code == 200


def test_when_full_the_longest_idle_makes_way_and_no_request_does():
    with running(connections=4) as server, ThreadPoolExecutor() as pool, ExitStack() as stack:
        with model_held(server):
            answer = pool.submit(server.http.post, "/v1/embed", files=images(jpeg(1)))
            until(lambda: server.service.queue.used)
            idle = []
            for count in (2, 3, 4):
                idle.append(stack.enter_context(connect(server)))
                until(lambda count=count: len(server.connections) == count)
            assert metric(server.http, "reid_open_requests") == 1
            assert idle[0].recv(1) == b""
            idle[1].sendall(HEALTH)
            assert idle[1].recv(999).startswith(b"HTTP/1.1 200")
        assert answer.result().status_code == 200


def test_connections_leave_files_for_the_gallery(monkeypatch):
    monkeypatch.setattr(connections.os, "sysconf", lambda name: 1024)
    assert connections.most_connections(Limits()) == 768

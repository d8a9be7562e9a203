import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from reid_sdk.errors import DeviceError, ImageError
from serving.protocol.errors import BusyError
from tests.serving.support import images, jpeg, metric, model_held, running, until


def test_waiting_requests_share_passes_and_each_gets_its_own_rows(server):
    sizes = [1] * (2 * server.reid.embedder.streams + 12) + [3, 9, 2, 20]
    pictures = [jpeg(n) for n in range(sum(sizes))]
    ends = np.cumsum(sizes)
    requests = [pictures[end - size : end] for size, end in zip(sizes, ends, strict=True)]
    with ThreadPoolExecutor(len(sizes)) as pool:
        with model_held(server):
            calls = [pool.submit(server.client.embed, request) for request in requests]
            until(lambda: server.service.queue.used == len(pictures))
            with pytest.raises(ImageError):
                server.client.embed([jpeg(0), b"words"])
        found = np.vstack([call.result() for call in calls])
    np.testing.assert_allclose(found, server.reid.embed(pictures), atol=1e-5)
    assert metric(server.http, "reid_batch_pictures_count") < len(sizes)


@pytest.mark.parametrize("limit", [{"queue": 4}, {"requests": 2}])
def test_a_full_server_refuses_stays_healthy_and_recovers(limit):
    with running(**limit) as server, ThreadPoolExecutor() as pool:

        def embed():
            return server.http.post("/v1/embed", files=images(jpeg(1), jpeg(2)))

        with model_held(server):
            accepted = [pool.submit(embed) for _ in range(2)]
            until(lambda: server.service.queue.used == 4)
            refused = embed()
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert server.http.get("/healthz").is_success
            assert server.http.get("/readyz").is_success
        assert [call.result().status_code for call in accepted] == [200, 200]
        assert embed().status_code == 200
        assert metric(server.http, "reid_queued_pictures") == 0


def test_a_failed_pass_leaves_the_workers_alive(server):
    def fail(crops):
        raise DeviceError("out of memory")

    server.reid.embedder.run = fail
    for _ in range(server.reid.embedder.streams + 1):
        with pytest.raises(DeviceError):
            server.client.embed([jpeg(1)] * 20)
    del server.reid.embedder.run
    assert len(server.client.embed(jpeg(1))) == 1


def test_a_stalled_gallery_is_not_ready_and_sheds_its_backlog():
    with running(wait_seconds=1) as server, ThreadPoolExecutor() as pool:
        with server.reid.gallery.connection.lock:
            first = pool.submit(server.client.enroll, "first", jpeg(1))
            until(lambda: metric(server.http, "reid_batch_pictures_count"))
            time.sleep(0.1)
            second = pool.submit(server.client.enroll, "second", jpeg(2))
            until(lambda: server.service.queue.used == 2)
            assert server.http.get("/readyz").status_code == 503
            assert len(server.client.embed(jpeg(1))) == 1
        assert first.result() == 1
        assert isinstance(second.exception(), BusyError)
        assert server.http.get("/readyz").status_code == 200
        assert [person.name for person in server.client.people()] == ["first"]

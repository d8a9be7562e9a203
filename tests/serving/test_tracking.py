import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.cameras import Event, History, MultiCameraTracker
from reid_sdk.errors import ImageError, ModelError
from reid_sdk.images import encode_png
from reid_sdk.video.detectors.base import Detections
from serving.protocol.errors import BusyError, LimitError, MissedEventsError
from serving.service import event_log
from serving.service.detection import default_detector
from tests.scenes import band_model, scene
from tests.serving.support import refusal, running, until

WALKS = [("door", 0, (1, 20), (2, 300)), ("yard", 10, (2, 100), (3, 200))]
FRAMES = [
    (camera, *scene(*((who, left + 2 * at) for who, left in people)), start + at / 5)
    for camera, start, *people in WALKS
    for at in range(10)
]


def walk(client):
    return [client.track(*given, time=time) for *given, time in FRAMES]


def test_it_gives_the_librarys_ids_and_events():
    with ReIdentifier(band_model()) as reid, MultiCameraTracker(reid) as tracker:
        expected = [tracker.update(*given, time=time).tolist() for *given, time in FRAMES]
    with running(band_model()) as server:
        answers = walk(server.client)
        server.client.finish_tracking()
        numbers, events = zip(*server.client.events(follow=False), strict=True)
        assert [answer.people for answer in answers] == expected
        assert list(events) == tracker.events()
        history = History()
        for event in events:
            history.add(event)
        final = [
            history.person(t, one.time) for one in (answers[0], answers[-1]) for t in one.tracks
        ]
        assert final == [1, 2, 2, 3]
        assert [n for n, _ in server.client.events(numbers[0], follow=False)] == [*numbers[1:]]
        with pytest.raises(MissedEventsError):
            next(server.client.events(numbers[0] - 2))


def test_a_stream_is_live_is_limited_and_lets_the_server_stop():
    with ThreadPoolExecutor() as threads, running(band_model(), streams=1) as server:
        with server.http.stream("GET", "/v1/events") as left:
            assert left.headers["content-type"].startswith("text/event-stream")
            with pytest.raises(BusyError):
                next(server.client.events())
        until(lambda: not server.service.streams.used)
        heard = []
        reading = threads.submit(lambda: [heard.append(one) for one in server.client.events()])
        until(lambda: server.service.streams.used)
        walk(server.client)
        until(lambda: len(heard) >= 2)
        server.stop()
        reading.result(60)


def test_a_reader_who_falls_behind_is_told(monkeypatch):
    monkeypatch.setattr(event_log, "HELD", 2)
    with running(band_model()) as server:
        log, events = server.service.tracking.events, server.client.events()
        log.add([Event("new", 0)])
        next(events)
        log.add([Event("new", 1)] * 3)
        server.client.finish_tracking()
        with pytest.raises(MissedEventsError):
            next(events)


def test_old_events_do_not_name_someone_who_is_forgotten():
    with running(band_model()) as server:
        walk(server.client)
        server.client.rename(2, "Ana")
        camera, frame, boxes, time = FRAMES[-1]
        assert server.client.track(camera, frame, boxes, time=time + 0.2).names[0] == "Ana"
        assert "Ana" in server.http.get("/v1/events?follow=false").text
        server.client.forget("Ana")
        assert "Ana" not in server.http.get("/v1/events?follow=false").text


def test_without_boxes_it_detects_or_names_the_missing_extra(monkeypatch):
    camera, frame, boxes, _ = FRAMES[0]
    found = Detections(boxes, np.array([0.9, 0.8]))
    with running(band_model(), detector=lambda: lambda frame: found) as server:
        answer = server.client.track(camera, frame)
        assert (answer.boxes, answer.scores) == ([*map(tuple, boxes.tolist())], [0.9, 0.8])
    for name in ("av", "safetensors", "trackers", "supervision"):
        monkeypatch.setitem(sys.modules, name, None)
    with running(band_model(), detector=default_detector, cameras=1, images=2) as server:
        with pytest.raises(ModelError, match=r"give boxes.*'video' extra"):
            server.client.track(camera, frame)
        assert server.client.track(camera, frame, boxes, track_ids=[7, 9]).tracks[0] >= 0
        assert server.client.track(camera, frame, []).people == []
        with pytest.raises(ImageError, match="one number for each of 2 boxes"):
            server.client.track(camera, frame, boxes, scores=[1])
        for name, count in (("other", 1), (camera, 3)):
            with pytest.raises(LimitError):
                server.client.track(name, frame, [boxes[0]] * count)
        files, data = {"frame": encode_png(frame)}, {"camera": camera, "scores": "[1]"}
        assert refusal(server.http.post("/v1/track", files=files, data=data))[0] == 422

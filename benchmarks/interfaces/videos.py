"""The features that read a video, or what was indexed from one."""

from __future__ import annotations

from collections.abc import Callable

from benchmarks.interfaces.inputs import ENTRIES, Inputs
from benchmarks.interfaces.timing import Times, command, once, usual
from benchmarks.server_process import ServerProcess
from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.investigation import Report
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.files import read_video
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.recordings import Recording
from reid_sdk.visits import count_visits
from serving.client import Client


def track(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)

    def follow(update: Callable[..., object], finish: Callable[[], object]) -> None:
        detect = MotDetections(video.detections)
        for frame in read_video(video.path, DEFAULT_FPS):
            xyxy, scores = detect(frame)
            update("a", frame.picture, xyxy, time=frame.offset, scores=scores)
        finish()

    with ReIdentifier(gallery=inputs.new()) as reid, MultiCameraTracker(reid) as tracker:
        python = once(follow, tracker.update, tracker.finish)
    with ServerProcess("--gallery", inputs.new()) as server, Client(server.url) as client:
        http = once(follow, client.track, client.finish_tracking)
    outputs = "--gallery", inputs.new(), "--out", inputs.new(".jsonl")
    return Times(python, command("track", *_describing(video), *outputs), http)


def index_video(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)
    with ReIdentifier(gallery=inputs.new()) as reid:
        python = once(index_recording, reid, video, IndexOptions())
    return Times(python, command("index", *_describing(video), "--gallery", inputs.new()))


def sightings(inputs: Inputs, size: int) -> Times:
    (gallery, reid, _), query = inputs.recorded(size), inputs.pictures[0]
    return Times(
        usual(reid.sightings, query), command("search", query, "--all", "--gallery", gallery)
    )


def visits(inputs: Inputs, size: int) -> Times:
    gallery, reid, client = inputs.recorded(size)
    python = usual(count_visits, reid.gallery)
    return Times(python, command("visits", "--gallery", gallery), usual(client.visits))


def report(inputs: Inputs, size: int) -> Times:
    (gallery, reid, client), entries = inputs.recorded(ENTRIES[1]), range(1, size + 1)
    return Times(
        usual(lambda: Report(reid.gallery, entries).html()),
        command("report", *entries, "--gallery", gallery, "--out", inputs.new(".html")),
        usual(client.report, entries),
    )


def _describing(video: Recording) -> tuple[object, ...]:
    return video.path, "--detections", video.detections, "--time", video.start

"""The features that read a video."""

from __future__ import annotations

from benchmarks.interfaces.inputs import Inputs
from benchmarks.interfaces.timing import Times, command, once
from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.files import read_video
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.recordings import Recording


def track(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)

    def follow(reid: ReIdentifier) -> None:
        detect = MotDetections(video.detections)
        with MultiCameraTracker(reid) as tracker:
            for frame in read_video(video.path, DEFAULT_FPS):
                xyxy, scores = detect(frame)
                tracker.update("a", frame.picture, xyxy, time=frame.offset, scores=scores)

    with ReIdentifier(gallery=inputs.new()) as reid:
        python = once(follow, reid)
    outputs = "--gallery", inputs.new(), "--out", inputs.new(".jsonl")
    return Times(python, command("track", *_describing(video), *outputs))


def index_video(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)
    with ReIdentifier(gallery=inputs.new()) as reid:
        python = once(index_recording, reid, video, IndexOptions())
    return Times(python, command("index", *_describing(video), "--gallery", inputs.new()))


def _describing(video: Recording) -> tuple[object, ...]:
    return video.path, "--detections", video.detections, "--time", video.start

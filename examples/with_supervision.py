"""Person IDs on supervision's Detections: python examples/with_supervision.py VIDEO [DETECTOR]"""

import sys
from pathlib import Path

import supervision as sv

from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker, identify_detections
from reid_sdk.video.detectors import open_detector
from reid_sdk.video.files import read_video

video, detector = Path(sys.argv[1]), open_detector(*sys.argv[2:])

with ReIdentifier() as reid, MultiCameraTracker(reid) as tracker:
    for frame in read_video(video, fps=5):
        xyxy, scores = detector(frame)
        detections = sv.Detections(xyxy, confidence=scores)  # or any Detections.from_*
        people = identify_detections(tracker, "door", frame.picture, detections, time=frame.offset)
        print(frame.number, people.data["person"].tolist())

"""Different people in a zone and over a line: python examples/zones_and_lines.py VIDEO [DETECTOR]

supervision tests the boxes, and our IDs make someone who comes back count once. An ID can be
corrected later, so what each track did is kept, and is turned into people at the end.
"""

import sys
from pathlib import Path

import numpy as np
import supervision as sv

from reid_sdk import ReIdentifier
from reid_sdk.cameras import History, MultiCameraTracker
from reid_sdk.video.detectors import open_detector
from reid_sdk.video.files import read_video

video, detector = Path(sys.argv[1]), open_detector(*sys.argv[2:])
height, width = next(read_video(video, fps=None)).picture.shape[:2]
middle = width // 2
zone = sv.PolygonZone(np.array([(0, 0), (middle, 0), (middle, height), (0, height)]))
feet = [sv.Position.BOTTOM_CENTER]
line = sv.LineZone(sv.Point(middle, height), sv.Point(middle, 0), triggering_anchors=feet)
history, noted = History(), {"in the left half": [], "crossed one way": [], "crossed back": []}

with ReIdentifier() as reid, MultiCameraTracker(reid) as tracker:
    for frame in read_video(video, fps=5):
        xyxy, scores = detector(frame)
        tracks = tracker.observe(
            "door", frame.picture, xyxy, scores=scores, time=frame.offset
        ).tracks
        boxes = sv.Detections(xyxy, confidence=scores, tracker_id=tracks)[tracks >= 0]
        for did, hits in zip(
            noted.values(), [zone.trigger(boxes), *line.trigger(boxes)], strict=True
        ):
            did += [(track, frame.offset) for track in boxes.tracker_id[hits]]
        for event in tracker.events():
            history.add(event)

for event in tracker.events():
    history.add(event)
for what, did in noted.items():
    print(f"{what}: {len({history.person(track, time) for track, time in did} - {-1})}")

"""Our model in BoxMOT, our IDs on its tracks: python examples/with_boxmot.py VIDEO [DETECTOR]

BoxMOT is AGPL, and you install it yourself.
"""

import sys
from pathlib import Path

import numpy as np
from boxmot import BotSort

from reid_sdk import ReIdentifier
from reid_sdk.cameras import Features, MultiCameraTracker
from reid_sdk.video.detectors import open_detector
from reid_sdk.video.files import read_video

video, detector = Path(sys.argv[1]), open_detector(*sys.argv[2:])

with ReIdentifier() as reid, MultiCameraTracker(reid) as tracker:
    boxmot = BotSort(reid_model=Features(reid), frame_rate=5, use_cmc=False)
    for frame in read_video(video, fps=5):
        xyxy, scores = detector(frame)
        tracks = boxmot.update(np.column_stack([xyxy, scores, np.zeros(len(xyxy))]), frame.picture)
        people = tracker.update(
            "door", frame.picture, tracks[:, :4], time=frame.offset, track_ids=tracks[:, 4]
        )
        print(frame.number, people.tolist())

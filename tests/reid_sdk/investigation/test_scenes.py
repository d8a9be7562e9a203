import numpy as np

from reid_sdk.investigation.scenes import people_in
from reid_sdk.video.detectors.base import Detections


def test_a_tiny_box_is_offered_only_if_the_detector_is_sure():
    tall, chair, far = [10, 0, 50, 100], [60, 0, 68, 20], [80, 0, 88, 20]
    found = Detections(np.array([tall, chair, far], float), np.array([0.3, 0.55, 0.9]))
    assert people_in(np.zeros((120, 160, 3), np.uint8), lambda frame: found) == [tall, far]

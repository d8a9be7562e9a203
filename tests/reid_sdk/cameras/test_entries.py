import numpy as np

from reid_sdk.cameras.entries import best_observation
from reid_sdk.cameras.tracklets import Crop, Observation, Tracklet


def tracklet(vector, height, crops):
    made = Tracklet(1, "door", 0, 0, 1)
    for time in range(crops):
        made.absorb(Observation(Crop(np.float32(vector)), 1, time, np.array([0, 0, 9, height])))
    return made


def test_an_appearance_is_pictured_by_its_largest_typical_crop():
    far, near = tracklet([1, 0], 60, crops=10), tracklet([0.96, 0.28], 90, crops=10)
    behind_a_sign = tracklet([0.28, -0.96], 150, crops=1)
    assert best_observation([far, behind_a_sign, near]) is near.best

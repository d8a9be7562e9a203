import numpy as np

from reid_sdk.evaluation.models import ExtractedFeatures
from reid_sdk.evaluation.open_set import Trial
from tests.reid_sdk.matching.test_open_set import calibrated, pictures


def test_pooled_crops_find_more_people_than_single_ones_and_keep_to_the_rate():
    features = ExtractedFeatures(pictures(40, 12, seed=1, noise=2.2).reshape(480, -1), None)
    people, held = np.arange(480) // 12, np.arange(480) % 12 < 4
    single = Trial(features, people, held, ~held, ~np.eye(40, dtype=bool), same_camera=False)
    (_, found), (named, pooled) = (
        trial.run(calibrated(1), [9])[9].rates() for trial in (single, single.pooling(8))
    )
    assert pooled > found + 10
    assert named <= 5

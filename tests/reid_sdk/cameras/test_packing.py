from itertools import count

import numpy as np
import pytest

from reid_sdk.cameras import TrackerSettings
from reid_sdk.cameras.appearance import SiteStatistics
from reid_sdk.cameras.packing import pack, unpack
from reid_sdk.cameras.table import TrackletTable
from reid_sdk.cameras.tracklets import Tracklet

NOON = 1777636800.0


@pytest.mark.parametrize("seed", range(5))
def test_the_engine_reads_the_same_from_a_tracklet_that_was_packed(seed):
    rng = np.random.default_rng(seed)
    tracklet = Tracklet(1, "door", 0, NOON, NOON, frame_size=(3840, 2160), trusted=False)
    for at in range(rng.integers(1, 30)):
        tracklet.extend(NOON + at / 5, (rng.random(4) * 9 + (at, 0, at + 40, 100)).tolist())
    tracklet.seconds, tracklet.scores = rng.random(2)
    tracklet.total = rng.standard_normal(64, np.float32)
    table, data = TrackletTable(64), pack([tracklet], [], NOON - 86_400)
    for one in (tracklet, *unpack(data, 64, NOON - 86_400, "door", 0, count())[0]):
        table.put(one)
    for name in table.columns.dtype.names:
        np.testing.assert_allclose(*table.columns[name], rtol=0, atol=1e-4, err_msg=name)
    assert table.raw[0] @ table.raw[1] > 0.9999


def test_how_looks_varied_in_packed_footage_is_damped_in_later_footage():
    rng, tracklet = np.random.default_rng(0), Tracklet(1, "door", 0, 0, 0, frame_size=(640, 480))
    tracklet.extend(0, [0, 0, 40, 100])
    tracklet.total = np.ones(8, np.float32)
    varied = rng.standard_normal((2000, 8)) * ([1] + [0.1] * 7)
    varied[0] = 0  # as in a frozen picture
    [_], residuals = unpack(pack([tracklet], varied, 0), 8, 0, "door", 0, count())
    kept = np.array([one.vector for one in residuals])
    assert (kept**2).sum(axis=0) == pytest.approx((varied**2).sum(axis=0), rel=0.15)

    statistics, cameras = SiteStatistics(8, 0, TrackerSettings()), np.zeros(2, int)
    statistics.pool_residuals(residuals * 5)
    statistics.fit(np.empty((0, 8)), *np.empty((3, 0)))
    one, other = statistics.normalise(np.array([[1, 1, *[0] * 6], [-1, 1, *[0] * 6]]), cameras)
    assert one @ other > 0.7

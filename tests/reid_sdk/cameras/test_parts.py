import numpy as np
import pytest
import supervision
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk import ReidError
from reid_sdk.cameras import Features, Site, identify_detections
from reid_sdk.cameras.overlap import visible_shares
from tests.scenes import scene

SITE = 'overlaps = [["door", "hall"]]\n[[travel]]\nbetween = ["door", "yard"]\nseconds = 40\n'


@given(st.integers(-30, 30), st.integers(5, 60))
def test_the_visible_share_equals_a_count_of_pixels(across, down):
    back, front = np.array([100, 100, 140, 200]), np.array([100, 100, 140, 200])
    front += (across, down, across, down)
    mask = np.ones((400, 400))
    mask[front[1] : front[3], front[0] : front[2]] = 0
    shares = visible_shares(np.array([back, front], float), 400, 400)
    assert shares[0] == pytest.approx(mask[100:200, 100:140].mean())
    assert shares[1] > shares[0]


@pytest.mark.parametrize(
    ("box", "share"),
    [
        ([-30, 50, 10, 150], 0.25),
        ([0, 50, 15, 150], 0.5),  # clipped by its detector
        ([50, 360, 98, 400], 0.5),
        ([0, 50, 40, 150], 1),
        ([0, 0, 400, 400], 1),  # a picture that is already a crop
    ],
)
def test_a_box_cut_by_the_edge_is_not_clear(box, share):
    assert visible_shares(np.array([box], float), 400, 400) == pytest.approx([share])


def test_a_site_file(tmp_path):
    (tmp_path / "site.toml").write_text("\ufeff" + SITE, newline="\r\n", encoding="utf-8")
    site = Site.load(tmp_path / "site.toml")
    pairs = ("hall", "door"), ("yard", "door"), ("hall", "yard")
    assert [site.least_seconds(*pair) for pair in pairs] == [None, 40, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("overlaps", "overlap", "overlap"),
        (SITE, "", "no overlaps"),
        ("40", "-1", "seconds"),
        ("40", "", "line 4"),
        ('"yard"', '"hall"', "listed twice"),
        ('"yard"', '"door"', "two different cameras"),
    ],
)
def test_a_bad_site_file_is_named(tmp_path, old, new, cause):
    (tmp_path / "site.toml").write_text(SITE.replace(old, new))
    with pytest.raises(ReidError, match=f"site.toml: .*{cause}"):
        Site.load(tmp_path / "site.toml")


def test_supervision_detections_come_back_with_people(tracker):
    frame, boxes = scene((1, 50), (2, 200))
    given = supervision.Detections(boxes, tracker_id=np.array([5, 6]), data={"x": np.arange(2)})
    found = identify_detections(tracker, "door", frame, given, time=0)
    assert sorted(found.data["person"]) == [1, 2]
    assert (set(given.data), set(found.data)) == ({"x"}, {"x", "person", "name"})
    assert len(identify_detections(tracker, "door", frame, given.empty(), time=1)) == 0


def test_boxmot_gets_a_unit_row_for_every_box(reid):
    frame, [box] = scene((1, 50))
    features = Features(reid).get_features(np.array([box, [9, 9, 9, 9]]), frame)
    assert np.linalg.norm(features, axis=1) == pytest.approx([1, 1])
    assert features[0] == pytest.approx(reid.embed_boxes(frame, box)[0])


def test_a_flat_list_of_cameras_is_not_taken_for_groups_of_letters():
    with pytest.raises(ReidError, match="groups of cameras"):
        Site(["door", "hall"])

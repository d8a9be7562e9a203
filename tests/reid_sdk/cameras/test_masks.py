import cv2
import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.cameras import Site
from reid_sdk.cameras.masks import share_within

SIGN = "[[mask]]\ncamera = 'door'\nbox = [100, 100, 140, 200]\n"


def load(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    return Site.load(tmp_path / "site.toml")


def test_a_sign_is_masked_and_someone_in_front_of_it_is_not(tmp_path):
    wavering, nearer, beside = [97, 96, 142, 203], [90, 95, 150, 250], [125, 100, 165, 200]
    boxes = np.array([wavering, nearer, beside])
    for site in load(tmp_path, SIGN), Site(masks={"door": [(100, 100, 140, 200)]}):
        assert site.masked("door", boxes).tolist() == [True, False, False]
        assert not site.masked("yard", boxes).any()
        assert site.masked("door", np.empty((0, 4))).shape == (0,)


def test_masks_that_touch_cover_a_box_between_them(tmp_path):
    site = load(tmp_path, SIGN + "[[mask]]\ncamera='door'\npolygon=[[140,0],[400,0],[140,400]]")
    assert site.masked("door", np.array([[120, 100, 160, 200]])).all()


def test_only_a_layout_keeps_cameras_apart(tmp_path):
    sites = load(tmp_path, SIGN), load(tmp_path, "overlaps = []\n" + SIGN), Site()
    assert [site.has_layout for site in sites] == [False, True, True]
    assert [site.least_seconds("door", "yard") for site in sites] == [None, 0, 0]


def test_a_mask_of_an_unknown_camera_is_pointed_out(tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr(
        "reid_sdk.cameras.site.log.warning", lambda text, *v: lines.append(text % v)
    )
    for cameras in ["door", "yard"], ["Door", None]:
        load(tmp_path, SIGN).report_unused_masks(cameras)
    assert lines == ["The site masks 'door', which is not among these cameras: 'Door'."]


def test_the_share_agrees_with_a_drawing():
    rng = np.random.default_rng(0)
    for _ in range(50):
        corners = rng.integers(0, 1000, (rng.integers(3, 8), 2))
        drawing = cv2.fillPoly(np.zeros((1000, 1000), np.uint8), [corners.astype(np.int32)], 1)
        x1, y1 = rng.integers(0, 600, 2)
        x2, y2 = x1 + rng.integers(100, 400), y1 + rng.integers(100, 400)
        share = share_within([corners], [x1, y1, x2, y2])
        assert share == pytest.approx(drawing[y1:y2, x1:x2].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("box = [100, 100, 40, 100]", "not its size"),
        ("box = [0.1, 0.1, 0.5, 0.9]", "in pixels"),
        ("box = [0, 0, nan, 9]", "encloses nothing"),
        ("polygon = [[0, 0], [5, 5], [9, 9]]", "encloses nothing"),
        ("polygon = [[0, 0], [5, 5]]", "3 to 1000 corners"),
        ("polygon = []", "3 to 1000 corners"),
        ("", "either a box or a polygon"),
    ],
)
def test_a_bad_mask_is_named(tmp_path, shape, cause):
    with pytest.raises(ReidError, match=rf"site\.toml: a mask of door.*{cause}"):
        load(tmp_path, f"[[mask]]\ncamera = 'door'\n{shape}")

import cv2
import httpx
import numpy as np
import onnx
import pytest
from matplotlib.cbook import get_sample_data
from onnx import helper, numpy_helper

from reid_sdk import ReidError
from reid_sdk.images import decode
from reid_sdk.video.detectors import NAMED, detector_for_each, open_detector
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.frames import Frame
from tests.scenes import onnx_model
from tests.support import error_of, missing

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
BLUE = Frame(np.full((320, 640, 3), (255, 0, 0), np.uint8), 1, 0.0)


def write_detector(path, rows, score_at, channel, top):
    """A network that gives `rows`, and adds a score that is 0.9 if one input plane is at `top`."""
    gain = np.zeros_like(rows)
    gain[score_at] = 0.9 / top
    constants = {"rows": rows[None], "gain": gain[None], "pixel": np.array(channel * SIDE * SIDE)}
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("Gather", ["flat", "pixel"], ["value"], axis=1),
        helper.make_node("Mul", ["value", "gain"], ["score"]),
        helper.make_node("Add", ["score", "rows"], ["y"]),
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    onnx.save(onnx_model(nodes, [1, 3, SIDE, SIDE], [1, *rows.shape], tensors), path)
    return str(path)


def family_rows(family):
    """A person at (10, 4, 26, 28), a fainter repeat of them, and a sure box of another class."""
    if family == "finished":
        rows = np.zeros((300, 6), np.float32)
        rows[:3] = [10, 4, 26, 28, 0, 0], [11, 4, 26, 28, 0.6, 0], [40, 4, 60, 28, 1, 2]
        return rows, (0, 4)
    rows = np.zeros((CELLS * (3 if family == "v5" else 1), 7), np.float32)
    rows[:3] = [18, 16, 16, 24, 0, 1, 0], [19, 16, 16, 24, 0.6, 1, 0], [50, 16, 16, 24, 1, 0, 1]
    if family == "yolox":  # cells (0, 0), (1, 0) and (2, 0), of eight pixels
        rows[:3, :2] = rows[:3, :2] / 8 - [[0, 0], [1, 0], [2, 0]]
        rows[:3, 2:4] = np.log(rows[:3, 2:4] / 8)
    if family == "v8":
        return np.vstack([rows[:, :4].T, rows[:, 4] * rows[:, 5], rows[:, 6]]), (4, 0)
    return rows, (0, 4)


@pytest.mark.parametrize("family", ["yolox", "v5", "v8", "finished"])
def test_each_yolo_family_is_fed_and_read_its_own_way(tmp_path, family):
    blue_plane, top = (0, 255) if family == "yolox" else (2, 1)
    path = write_detector(tmp_path / "d.onnx", *family_rows(family), blue_plane, top)
    found = open_detector(path)(BLUE)
    assert found.xyxy == pytest.approx(np.array([[100, 40, 260, 280]]), abs=0.01)
    assert found.scores == pytest.approx([0.9], abs=1e-3)


def test_only_frames_that_change_reach_the_detector(monkeypatch):
    monkeypatch.setitem(NAMED, "numbering", lambda: lambda frame: frame.number)
    each, rng = detector_for_each("numbering"), np.random.default_rng(0)

    def frame(number, *, person=0, size=(720, 1280)):
        picture = rng.integers(90, 111, (*size, 3), np.uint8)  # a noisy sensor
        picture[303:353, 605:625] += person  # small, and faint
        return Frame(picture, number, number / 5)

    detect = each(None)
    assert [detect(frame(n)) for n in range(7)] == [0, 0, 0, 0, 0, 5, 5]  # afresh each second
    assert [detect(frame(n, person=p)) for n, p in [(7, 8), (8, 16), (9, 16)]] == [5, 8, 8]
    assert each(None)(frame(10, person=16)) == 10  # another camera
    assert [detect(frame(11)), detect(frame(12, size=(1, 1280)))] == [11, 12]


def test_a_file_that_is_no_detector_is_named(tmp_path):
    odd = write_detector(tmp_path / "odd.onnx", np.zeros((9, 9), np.float32), (0, 0), 0, 1)
    (tmp_path / "cut.onnx").write_bytes(b"\x08\x07junk")
    causes = {
        odd: "is not that of",
        str(tmp_path / "cut.onnx"): "cannot run",
        "yolo": "no detector",
    }
    for name, cause in causes.items():
        with pytest.raises(ReidError, match=cause):
            open_detector(name)


def test_a_default_that_cannot_be_fetched_is_an_error_and_no_fallback(tmp_path, monkeypatch):
    cv2.imwrite(str(tmp_path / "1.png"), BLUE.picture)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    assert "cannot download the detector opencv/" in error_of("track", tmp_path, "--frame-rate", 5)


def test_a_download_that_breaks_off_is_our_error(monkeypatch):
    def download(*_):
        raise httpx.ReadError("connection reset")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(ReidError, match="cannot download the detector"):
        open_detector("detr")


def test_detr_from_the_hub_finds_the_person_in_a_photograph():
    try:
        detector = open_detector("detr")
    except ReidError as error:
        missing(str(error))
    portrait = decode(get_sample_data("grace_hopper.jpg", asfileobj=False))[::2, ::2]
    picture = np.full((480, 640, 3), 200, np.uint8)
    picture[180:, 340:596] = portrait
    found = detector(Frame(picture, 1, 0.0))
    assert found.xyxy[found.scores > 0.5] == pytest.approx(np.array([[340, 190, 596, 480]]), abs=25)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((0.9, 0.2), (0.9, 0.2)), ((-1, -1), (1, 1)), ((2, -0.5), 1 / (1 + np.exp([-2, 0.5])))],
)
def test_mot_detections(tmp_path, scores, expected):
    lines = f"3,-1,1,2,3,4,{scores[0]},-1\r\n\r\n1,-1,0,0,9,9,{scores[0]}\n3 -1 5 6 7 8 {scores[1]}"
    (tmp_path / "det.txt").write_text(lines, encoding="utf-8-sig")
    detections = MotDetections(tmp_path / "det.txt")
    found = detections(BLUE._replace(number=3))
    assert found.xyxy.tolist() == [[1, 2, 4, 6], [5, 6, 12, 14]]
    assert found.scores == pytest.approx(expected)
    assert len(detections(BLUE._replace(number=2)).xyxy) == 0


@pytest.mark.parametrize("line", ["1,-1,1,2", "0,-1,1,2,3,4,1", "1,-1,nan,2,3,4,1", "frame,id"])
def test_a_bad_line_of_detections_is_named(tmp_path, line):
    (tmp_path / "det.txt").write_text(f"1,-1,1,2,3,4,1\n{line}\n")
    with pytest.raises(ReidError, match=r"det\.txt, line 2"):
        MotDetections(tmp_path / "det.txt")

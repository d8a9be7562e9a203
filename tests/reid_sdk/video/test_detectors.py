import os

import cv2
import httpx
import numpy as np
import onnx
import openvino as ov
import openvino.opset8 as ops
import pytest
from matplotlib.cbook import get_sample_data
from onnx import helper, numpy_helper

from reid_sdk import ReidError
from reid_sdk.backends import nvidia
from reid_sdk.errors import DeviceError
from reid_sdk.images import decode
from reid_sdk.video.detectors import NAMED, PREFERRED, detector_for_each, open_detector
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.frames import Frame
from reid_sdk.video.recordings import Recording
from tests.gpu import simulate_gpu
from tests.scenes import onnx_model
from tests.support import error_of, missing, run_fresh

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
BLUE = Frame(np.full((320, 640, 3), (255, 0, 0), np.uint8), 1, 0.0)


@pytest.fixture
def warnings(monkeypatch):
    lines = []
    for module in ("", ".base", ".yolo"):
        log = f"reid_sdk.video.detectors{module}.log.warning"
        monkeypatch.setattr(log, lambda text, *values: lines.append(text % values))
    return lines


def write_detector(path, rows, score_at, channel, top, side=SIDE, names=None):
    """A network that gives `rows`, and adds a score that is 0.9 if one input plane is at `top`."""
    gain = np.zeros_like(rows)
    gain[score_at] = 0.9 / top
    constants = {"rows": rows[None], "gain": gain[None], "pixel": np.array(channel * side * side)}
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("Gather", ["flat", "pixel"], ["value"], axis=1),
        helper.make_node("Mul", ["value", "gain"], ["score"]),
        helper.make_node("Add", ["score", "rows"], ["y"]),
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    model = onnx_model(nodes, [1, 3, side, side], [1, *rows.shape], tensors)
    helper.set_model_props(model, {"names": names} if names else {})
    onnx.save(model, path)
    return str(path)


def family_rows(family):
    """A person at (10, 4, 26, 28), a fainter repeat of them, and a sure box of another class."""
    if family == "finished":
        rows = np.zeros((300, 6), np.float32)
        rows[:3] = [10, 4, 26, 28, 0, 0], [11, 4, 26, 28, 0.6, 0], [42, 4, 58, 28, 1, 1]
        return rows, (0, 4)
    rows = np.zeros((CELLS * (3 if family == "v5" else 1), 7), np.float32)
    rows[:3] = [18, 16, 16, 24, 0, 1, 0], [19, 16, 16, 24, 0.6, 1, 0], [50, 16, 16, 24, 1, 0, 1]
    if family == "yolox":  # cells (0, 0), (1, 0) and (2, 0), of eight pixels
        rows[:3, :2] = rows[:3, :2] / 8 - [[0, 0], [1, 0], [2, 0]]
        rows[:3, 2:4] = np.log(rows[:3, 2:4] / 8)
    if family == "v8":
        return np.vstack([rows[:, :4].T, rows[:, 4] * rows[:, 5], rows[:, 6]]), (4, 0)
    return rows, (0, 4)


FAMILIES = ["yolox", "v5", "v8", "finished"]
PERSON, OTHER = np.array([[100, 40, 260, 280]]), np.array([[420, 40, 580, 280]])


def family_file(tmp_path, family, **options):
    blue_plane, top = (0, 255) if family == "yolox" else (2, 1)
    return write_detector(tmp_path / "d.onnx", *family_rows(family), blue_plane, top, **options)


@pytest.mark.parametrize("device", ["cpu", "onnxruntime", "tensorrt"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_yolo_family_is_fed_and_read_its_own_way(tmp_path, monkeypatch, family, device):
    gpu = device == "tensorrt" and simulate_gpu(monkeypatch, tmp_path / "engines")
    found = open_detector(family_file(tmp_path, family), device)(BLUE)
    assert found.xyxy == pytest.approx(PERSON, abs=0.01)
    assert found.scores == pytest.approx([0.9], abs=1e-3)
    assert not gpu or gpu.builds == 1


@pytest.mark.skipif(bool(nvidia.gpus()), reason="there is a GPU")
def test_an_onnx_detector_never_runs_on_the_cpu_in_secret(tmp_path):
    with pytest.raises(DeviceError, match="needs an NVIDIA GPU"):
        open_detector(family_file(tmp_path, "v8"), "cuda")


@pytest.mark.parametrize("names", ["{0: 'ball', 1: 'person'}", '["ball", "Pedestrian"]'])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_files_names_say_which_class_is_a_person(tmp_path, family, names):
    found = open_detector(family_file(tmp_path, family, names=names))(BLUE)
    assert found.xyxy == pytest.approx(OTHER, abs=0.01)


@pytest.mark.parametrize("device", ["cpu", "onnxruntime"])
def test_a_half_precision_file_of_any_size(tmp_path, device):
    model = onnx.load(write_detector(tmp_path / "d.onnx", *family_rows("finished"), 0, 1))
    for tensor in model.graph.initializer[:2]:
        half = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for end, shape in (model.graph.input, ["n", 3, "h", "w"]), (model.graph.output, ["n", "k", 6]):
        end[0].CopyFrom(helper.make_tensor_value_info(end[0].name, onnx.TensorProto.FLOAT16, shape))
    onnx.save(model, tmp_path / "d.onnx")
    red = Frame(np.full((320, 640, 3), (0, 0, 255), np.uint8), 1, 0.0)
    found = open_detector(str(tmp_path / "d.onnx"), device)(red)
    assert found.xyxy.tolist() == [[10, 4, 26, 28]]


def test_names_with_no_person_are_pointed_out(tmp_path, warnings):
    found = open_detector(family_file(tmp_path, "v8", names="{0: 'worker', 1: 'helmet'}"))(BLUE)
    assert found.xyxy == pytest.approx(PERSON, abs=0.01)
    assert "'worker' is taken for it" in warnings[0]


@pytest.mark.parametrize("shape", [(84, 34000), (84, 8500), (300, 57), (300, 38)])
def test_p2_p6_pose_and_mask_heads_give_the_box(tmp_path, shape):
    rows = np.zeros(shape, np.float32)
    if finished := shape[0] == 300:
        rows[0, :4], rows[0, 6:] = PERSON[0], 0.37
    else:
        rows[:4, 0] = 180, 160, 160, 240
    path = write_detector(tmp_path / "d.onnx", rows, (0, 4) if finished else (4, 0), 2, 1, 640)
    assert open_detector(path)(BLUE).xyxy == pytest.approx(PERSON, abs=0.01)


@pytest.mark.parametrize(("classes", "faint"), [(2, 0), (2, 0.02), (80, 0.02)])
def test_rt_detr_is_refused_and_not_misread(tmp_path, classes, faint):
    rows = np.full((300, 4 + classes), faint, np.float32)
    rows[0, :4] = 0.3, 0.5, 0.2, 0.7
    with pytest.raises(ReidError, match=r"RT-DETR|is not that of"):
        open_detector(write_detector(tmp_path / "d.onnx", rows, (0, 4), 2, 1, 640))(BLUE)


def write_ssd(path, classes=2):
    """The first prior is of class 1 as far as the picture is blue, and the second of the last."""
    pixels = ops.parameter([1, 3, 32, 64], np.float32)
    blue = ops.gather(ops.reshape(pixels, [1, -1], False), [0], 1)
    gain, scores = np.zeros((2, 2, classes), np.float32)
    gain[0, 1], scores[1, -1] = 0.9 / 255, 0.7 if classes > 2 else 0.05
    priors = np.float32([[[0.25, 0.5, 0.5, 1.1, 0.6, 0, 0.8, 0.5], [0.1] * 8]])
    rows = ops.detection_output(
        ops.constant(np.zeros((1, 8), np.float32)),
        ops.add(ops.multiply(blue, gain.reshape(1, -1)), scores.reshape(1, -1)),
        ops.constant(priors),
        {"keep_top_k": [5], "nms_threshold": 0.45, "normalized": True},
    )
    ov.save_model(ov.Model([rows], [pixels]), path, compress_to_fp16=False)
    return str(path)


def test_an_ssd_takes_bgr_and_gives_pixels(tmp_path, warnings):
    found = open_detector(write_ssd(tmp_path / "ssd.xml"))(BLUE)
    assert found.xyxy == pytest.approx(np.array([[160, 160, 320, 320]]), abs=0.01)
    assert found.scores == pytest.approx([0.9])
    assert not warnings
    open_detector(str(tmp_path / "ssd.xml"), "cuda")
    assert "runs only on the CPU" in warnings[0]
    (tmp_path / "ssd.bin").unlink()
    with pytest.raises(ReidError, match=r"ssd\.bin, are not beside it"):
        open_detector(str(tmp_path / "ssd.xml"))


@pytest.mark.parametrize(
    ("shape", "box"), [((400, 200), [125, 200, 200, 400]), ((300, 800), [200, 200, 400, 300])]
)
def test_an_ssd_is_given_an_upright_or_panoramic_frame_padded(tmp_path, shape, box):
    frame = BLUE._replace(picture=np.full((*shape, 3), (255, 0, 0), np.uint8))
    found = open_detector(write_ssd(tmp_path / "ssd.xml"))(frame)
    assert found.xyxy == pytest.approx(np.array([box]), abs=0.01)


def test_an_ssd_of_several_classes_gives_people_or_is_refused(tmp_path):
    known = write_ssd(tmp_path / "person-vehicle-bike-detection-crossroad-0078.xml", 4)
    assert open_detector(known)(BLUE).scores == pytest.approx([0.9])
    with pytest.raises(ReidError, match="it finds 3 classes"):
        open_detector(write_ssd(tmp_path / "ssd.xml", 4))


def test_the_least_score_and_height_apply_to_given_boxes_too(tmp_path):
    (tmp_path / "d.txt").write_text("1,-1,0,0,9,80,0.05\n1,-1,20,0,9,30,0.9\n1,-1,40,0,9,80,0.8")
    recording = Recording(tmp_path / "v.mp4", detections=tmp_path / "d.txt")

    def scores(**least):
        return detector_for_each(**least)(recording)(BLUE).scores.tolist()

    assert scores() == [0.05, 0.9, 0.8]
    assert (scores(min_score=0.8), scores(min_height=80)) == ([0.9, 0.8], [0.05, 0.8])
    with pytest.raises(ReidError, match="from 0 to 1, not 50"):
        scores(min_score=50)


def test_only_frames_that_change_reach_the_detector(monkeypatch):
    monkeypatch.setitem(NAMED, "numbering", lambda device: lambda frame: frame.number)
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


def test_the_default_gives_way_to_detr_in_one_line_and_a_named_one_never(
    tmp_path, monkeypatch, warnings
):
    monkeypatch.setenv("REID_MODELS", str(tmp_path))
    monkeypatch.setitem(NAMED, "detr", lambda device: f"detr on {device}")
    assert open_detector(device="cpu") == "detr on cpu"
    [line] = warnings
    assert line.startswith(f"Using the slower detector detr, and not {PREFERRED}: cannot download")
    cv2.imwrite(str(tmp_path / "1.png"), BLUE.picture)
    line = error_of("track", tmp_path, "--frame-rate", 5, "--detector", PREFERRED)
    assert "cannot download" in line
    assert f"in {tmp_path}" in line


def test_with_no_connection_the_default_fails_without_retrying(tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), BLUE.picture)
    env = os.environ | dict.fromkeys(["REID_MODELS", "HF_HUB_CACHE"], str(tmp_path / "empty"))
    env["HF_ENDPOINT"] = env["REID_MIRROR"]
    done = run_fresh("track", tmp_path, "--frame-rate", 5, env=env, ok=False)
    notice, error = done.stderr.splitlines()
    assert f"in {tmp_path / 'empty'}" in notice
    assert error.startswith("error: cannot download facebook/detr")


def test_a_download_that_breaks_off_is_our_error(monkeypatch, tmp_path):
    monkeypatch.setenv("REID_MODELS", str(tmp_path))

    def download(*_, **__):
        raise httpx.ReadError("connection reset")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(ReidError, match="cannot download facebook/detr"):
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

from fractions import Fraction

import cv2
import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.feeds import recorded_feeds
from reid_sdk.video.frames import Frame
from reid_sdk.video.reading import read_recording
from reid_sdk.video.recordings import Recording
from tests.reid_sdk.video.test_decoding import write

FRAME = Frame(np.zeros((360, 640, 3), np.uint8), 1, 0.0)


def saved(folder, text):
    (folder / "det.txt").write_text(text)
    return folder / "det.txt"


def on_frames(folder, numbers, box="20,10,20,30"):
    return saved(folder, "".join(f"{number},-1,{box},0.9\n" for number in numbers))


def used(path, detections, fps):
    return [frame.number for frame in read_recording(Recording(path, detections=detections), fps)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write(tmp_path_factory.mktemp("video") / "a.mp4", range(100))


def test_sampling_follows_the_frames_that_have_detections(video, tmp_path):
    every_fifth = on_frames(tmp_path, range(5, 101, 5))
    assert used(video, every_fifth, 5) == list(range(5, 101, 5))
    assert used(video, every_fifth, 1) == list(range(5, 101, 10))
    uneven = [1 + round(at * 10 / 3) for at in range(30)]
    assert used(video, on_frames(tmp_path, uneven), 10) == uneven


def test_frames_with_nobody_in_them_are_still_used(video, tmp_path):
    sometimes = on_frames(tmp_path, [*range(14, 30), 32, *range(60, 70)])
    assert used(video, sometimes, 3) == used(video, None, 3)
    strided = used(video, on_frames(tmp_path, [5, 10, 15, 20, 25, 80, 85, 90, 95, 100]), 2)
    assert strided[:6] + strided[-5:] == [5, 10, 15, 20, 25, 30, 80, 85, 90, 95, 100]
    assert np.diff(strided).max() <= 9


def test_detections_of_a_longer_recording_are_pointed_out(video, tmp_path, caplog):
    used(video, on_frames(tmp_path, range(1, 101)), 0.5)
    assert not caplog.text
    used(video, on_frames(tmp_path, range(201, 301)), 0.5)
    assert "up to frame 300, but its recording ends at frame 100" in caplog.text


def test_a_folders_sampling_follows_them_too(tmp_path):
    for at in range(9):
        cv2.imwrite(str(tmp_path / f"{at}.png"), FRAME.picture)
    recording = Recording(tmp_path, detections=on_frames(tmp_path, [3, 6, 9]), frame_rate=10)
    assert [frame.number for frame in read_recording(recording, 5, start=0.3)] == [6, 9]


@pytest.mark.parametrize(
    "text",
    [
        "1;-1;10.5;20;30;40;0.9;-1;-1;-1",
        "1;-1;10,5;20;30;40;0,9\n;;;;;;\n",
        "1\t-1\t10,5\t20\t30\t40\t0,9",
        '"1","-1","10.5","20","30","40","0.9",',
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf\n1, -1, 10.5, 20, 30, 40, 0.9",
        "# Frame ID x y w h score\n1.0e0 -1 10.5 20 30 40 0.9",
    ],
)
def test_every_spelling_gives_the_same_box(tmp_path, text):
    found = MotDetections(saved(tmp_path, text))(FRAME)
    assert (found.xyxy.tolist(), found.scores.tolist()) == ([[10.5, 20, 40.5, 60]], [0.9])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,0.2,0.3,0.1,0.4,0.9", "must be in pixels"),
        ("frame,id,x1,y1,x2,y2,score\n1,-1,1,2,3,4,1", "line 1: .* is not frame"),
        ("1,-1,900,200,90,300,1\n1,-1,10,20,30,40,1", "reach 990 by 500 in frames of 640 by 360"),
    ],
)
def test_boxes_that_cannot_be_right_are_refused(tmp_path, text, cause):
    with pytest.raises(ReidError, match=cause):
        MotDetections(saved(tmp_path, text))(FRAME)


def test_another_frame_size_is_refused_before_any_work(video, tmp_path):
    with pytest.raises(ReidError, match="another frame size"):
        recorded_feeds([Recording(video, detections=on_frames(tmp_path, [90], "70,9,9,20"))])


@pytest.mark.parametrize(
    ("numbers", "box", "warning"),
    [
        ([], "", "it is empty"),
        (range(1, 50), "280,100,40,80", "320 by 180 of 640 by 360, so they may be for a smaller"),
        (range(1, 50), "600,100,60,80", ""),
    ],
)
def test_a_doubtful_file_is_pointed_out_once(tmp_path, caplog, numbers, box, warning):
    detect = MotDetections(on_frames(tmp_path, numbers, box))
    assert len(detect(FRAME).xyxy) == len(detect(FRAME).scores) == bool(numbers)
    assert len(caplog.records) == bool(warning)
    assert warning in caplog.text


def test_scores_up_to_139_stay_apart(tmp_path, caplog):
    text = "".join(f"1,-1,500,200,30,90,{score}\n" for score in (-0.4, 8, 60, 139))
    assert MotDetections(saved(tmp_path, text))(FRAME).scores.tolist() == [0, 0.08, 0.6, 1]
    assert "100 is taken as 1" in caplog.text


@pytest.mark.parametrize(("box", "left", "right"), [("20,9,9,30", 40, 58), ("90,9,18,30", 90, 108)])
def test_boxes_on_wide_pixels_are_in_stored_ones_if_they_fit(tmp_path, box, left, right):
    path = write(tmp_path / "a.mp4", range(2), aspect=Fraction(2))
    found = MotDetections(on_frames(tmp_path, [1], box))(next(read_recording(Recording(path), 5)))
    assert found.xyxy.tolist() == [[left, 9, right, 39]]

import cv2
import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.video.feeds import parse_sources, recorded_feeds, replay
from reid_sdk.video.files import frames_at, read_video
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Sampler
from reid_sdk.video.recordings import Recording, describe_recordings
from tests.scenes import write_video

NOON = 1777636800  # 2026-05-01 12:00 UTC


def counting(count):
    """Pictures whose brightness is three times their place."""
    return [np.full((48, 64, 3), 3 * at, np.uint8) for at in range(count)]


def place(picture):
    return round(picture.mean() / 3)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_a_file_drops_no_sampled_frame_and_resumes_on_the_same_ones(tmp_path, suffix):
    path = write_video(tmp_path / f"vidéo: 視頻 %d{suffix}", counting(80))
    frames = list(read_video(path, 5))
    assert [frame.number for frame in frames] == list(range(1, 81, 2))
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(40) / 5)
    assert [frame.picture.mean() / 3 for frame in frames] == pytest.approx(range(0, 80, 2), abs=1.5)
    resumed = list(read_video(path, 5, frames[27].offset))
    assert [frame[1:] for frame in resumed] == [frame[1:] for frame in frames[27:]]
    assert np.array_equal(resumed[0].picture, frames[27].picture)


def test_a_bare_stream_has_frames_in_order(tmp_path):
    frames = list(read_video(write_video(tmp_path / "a.h264", counting(20)), None))
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(20) / 10)


def test_frames_are_found_again_by_offset(tmp_path):
    path = write_video(tmp_path / "a.mp4", counting(80), rate=1)
    frames = list(read_video(path, None))
    found = dict(frames_at(path, [2, 3, 50, 75, 500]))
    assert list(found) == [2, 3, 50, 75]
    assert all(np.array_equal(picture, frames[at].picture) for at, picture in found.items())


def test_a_phones_video_is_turned_upright(tmp_path):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:24, :32] = 255
    path = write_video(tmp_path / "a.mp4", [picture] * 3, rotation=90)
    expected = cv2.VideoCapture(str(path)).read()[1]
    assert expected.shape == (64, 48, 3)
    assert np.abs(next(read_video(path, 5)).picture - expected.astype(int)).mean() < 3


@pytest.mark.parametrize("keep", [0, 700])
def test_a_broken_file_is_named(tmp_path, keep):
    path = write_video(tmp_path / "a.mp4", counting(30))
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ReidError, match=r"a\.mp4: cut off, or not a video"):
        list(read_video(path, 5))


def test_a_file_that_ends_early_gives_its_frames_and_a_warning(tmp_path, caplog):
    noise = np.random.default_rng(0).integers(255, size=(80, 48, 64, 3), dtype=np.uint8)
    path = write_video(tmp_path / "a.mkv", list(noise))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 30 < len(list(read_video(path, None))) < 50
    assert "cut off" in caplog.text


def test_a_folder_is_read_in_the_order_of_its_numbers_at_a_rate_that_is_never_guessed(tmp_path):
    (tmp_path / "img1").mkdir()
    for at, picture in enumerate(counting(12)):
        cv2.imwrite(str(tmp_path / f"img1/frame{at}.png"), picture)
    with pytest.raises(ReidError, match="--frame-rate"):
        FrameFolder(tmp_path / "img1", None)
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    for folder in (tmp_path, tmp_path / "img1"):
        frames = FrameFolder(folder, None).sample(Sampler(5))
        assert [(place(f.picture), f.number) for f in frames] == [
            (n, n + 1) for n in range(0, 12, 2)
        ]


def test_recordings_are_replayed_in_capture_order(tmp_path):
    a, b, c = (write_video(tmp_path / f"{name}.mp4", counting(20)) for name in "abc")
    given = [Recording(a, "x", NOON + 3), Recording(b, "y", NOON + 0.5), Recording(c, "x", NOON)]
    frames = replay(recorded_feeds(given), 1)
    assert "".join(feed.source[-5] for feed, _ in frames) == "cbcbaa"


def test_one_camera_cannot_start_two_recordings_at_once(tmp_path):
    paths = [write_video(tmp_path / f"{name}.mp4", counting(2)) for name in "ab"]
    assert len(recorded_feeds([Recording(path, None, NOON) for path in paths])) == 2
    with pytest.raises(ReidError, match=r"a\.mp4 and .*b\.mp4 both start at one time on door"):
        recorded_feeds([Recording(path, "door", NOON) for path in paths])


def test_sources_are_told_apart(tmp_path):
    videos = [write_video(tmp_path / name / "k=v.mp4", counting(2)) for name in "ab"]
    texts = [str(tmp_path), f"door={videos[0]}", "0", "yard=rtsp://h/x?a=b", "rtsp://u:a=b@h"]
    recordings, streams = parse_sources(texts)
    assert [feed.camera for feed in recorded_feeds(recordings)] == ["k=v", "k=v (2)", "door"]
    assert streams == [(None, "0"), ("yard", "rtsp://h/x?a=b"), (None, "rtsp://u:a=b@h")]


def listed(folder, text, *names):
    (folder / "list.csv").write_text(text, encoding="utf-8-sig")
    recordings = [Recording(folder / name) for name in names or ["day/a.mp4"]]
    return describe_recordings(recordings, folder / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,camera,start\nday/a.mp4,door,2026-05-01T14:00+02:00",
        "Start;Path;Camera\n1777636800;day\\a.mp4;door",
        "path,camera,start,zone\na.mp4,door,2026-05-01 14:00:00,Europe/Paris",
    ],
)
def test_a_csv_gives_camera_and_start_and_nothing_is_guessed_for_the_rest(tmp_path, text):
    a, b = listed(tmp_path, text, "day/a.mp4", "day/b.mp4")
    assert (a.camera, a.start, b.camera, b.start) == ("door", NOON, None, None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,2026-05-01 14:00,", "line 2: .*column named zone"),
        ("a.mp4,01/05/2026 14:00,UTC", "line 2: write the start"),
        ("a.mp4,46143.5,UTC", "line 2: write the start"),
        ("a.mp4,20260501140000,UTC", "line 2: write the start"),
        ("a.mp4,2026-05-01,UTC", "line 2: write the start"),
        ("a.mp4,2026-10-25 02:30,Europe/Paris", "clocks changed"),
        ("a.mp4,2026-05-01 14:00,Paris", "no time zone"),
        ("a.mp4,1777636800,\na.mp4,1777636801,", "line 3: a.mp4 is listed twice"),
        ("b.mp4,1777636800,", "none of the recordings"),
    ],
)
def test_an_unclear_row_is_refused(tmp_path, row, cause):
    with pytest.raises(ReidError, match=cause):
        listed(tmp_path, f"path,start,zone\n{row}")


def test_a_bare_name_that_fits_two_recordings_is_refused(tmp_path):
    with pytest.raises(ReidError, match="two recordings"):
        listed(tmp_path, "path,camera\na.mp4,door", "x/a.mp4", "y/a.mp4")

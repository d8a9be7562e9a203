"""Files as recorders write them, against a plain decode of every frame."""

import gc
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.video.decoding import Decoder
from reid_sdk.video.feeds import recorded_feeds
from reid_sdk.video.files import frames_at, open_video, read_video
from reid_sdk.video.frames import Sampler
from reid_sdk.video.reading import read_recording
from reid_sdk.video.recordings import Recording
from reid_sdk.visualize.annotate import annotate

PYRAMID = {"x264-params": "bframes=3:b-adapt=0:keyint=24:scenecut=0"}
OPEN_GOP = {"x264-params": "bframes=3:b-adapt=0:keyint=24:scenecut=0:open-gop=1"}
NO_B = {"x264-params": "bframes=0:keyint=24"}
HEVC = {"x265-params": "log-level=0:keyint=24:pools=none:frame-threads=1", "preset": "ultrafast"}
TEXTURE = np.random.default_rng(0).integers(255, size=(6, 8, 3), dtype=np.uint8)


def write(path, stamps, codec="h264", options=PYRAMID, *, aspect=None, sound=0, title=None):
    """A sliding pattern, at ten stamps a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, dict(options))
        context = stream.codec_context
        context.width, context.height = 64, 48
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if aspect:
            context.sample_aspect_ratio = aspect
        if title:
            container.metadata["title"] = title
        audio = sound and container.add_stream("pcm_s16le", 1000, layout="mono")
        for stamp in stamps:
            picture = np.roll(TEXTURE.repeat(8, 0).repeat(8, 1), (stamp // 64, stamp), (0, 1))
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts, frame.time_base = stamp, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        for second in range(sound):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 1000), np.int16), "s16", "mono")
            samples.pts, samples.sample_rate = 1000 * second, 1000
            container.mux(audio.encode(samples))
    return path


def plainly(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


def check(path, offsets):
    """However it is sampled or resumed, each frame has its true number, offset and picture."""
    pictures = plainly(path)
    assert len(pictures) == len(offsets)
    for fps, start in [(None, 0), (3, 0), (4.5, 0), (0.3, 0), (3, 7.35), (None, 9.05)]:
        slots = np.floor((offsets + 1e-3) * fps) if fps else np.arange(len(offsets))
        taken = np.flatnonzero((np.diff(slots, prepend=-1) > 0) & (offsets >= start))
        frames = list(read_recording(Recording(path), fps, start))
        assert [frame.number - 1 for frame in frames] == taken.tolist()
        assert [frame.offset for frame in frames] == pytest.approx(offsets[taken])
        assert all(np.array_equal(frame.picture, pictures[frame.number - 1]) for frame in frames)
    some = [1, 70, 71, len(offsets) - 1]
    found = dict(frames_at(path, sorted([*offsets[some], 3.333])))
    assert list(found) == offsets[some].tolist()
    assert all(np.array_equal(found[offsets[at]], pictures[at]) for at in some)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "h264", PYRAMID),
        ("a.mkv", "h264", OPEN_GOP),
        ("a.ts", "h264", OPEN_GOP),
        ("a.ts", "hevc", HEVC),
        ("a.avi", "h264", PYRAMID),
        ("a.avi", "h264", NO_B),
        ("a.avi", "mjpeg", {}),
        ("a.mkv", "mpeg4", {"bf": "2"}),
        ("a.mkv", "h264", {"x264-params": "tff=1:keyint=24"}),
        ("a.h264", "h264", PYRAMID),
    ],
)
def test_sampling_and_resuming_change_no_frame(tmp_path, caplog, name, codec, options):
    check(write(tmp_path / name, range(120), codec, options), np.arange(120) / 10)
    assert not caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_numbers_stay_exact_where_a_recorder_dropped_frames(tmp_path, seed):
    stamps = np.r_[0, np.random.default_rng(seed).choice([1, 1, 1, 2, 4], 99).cumsum()]
    check(write(tmp_path / "a.mkv", stamps.tolist()), stamps / 10)


def test_frames_that_nothing_needs_are_not_decoded(tmp_path, monkeypatch):
    path, decoded, place = write(tmp_path / "a.mp4", range(400)), [], Decoder._place
    monkeypatch.setattr(Decoder, "_place", lambda *both: (decoded.append(1), place(*both)))
    for sampler, most in [(Sampler(1), 260), (Sampler(None, 38), 100)]:
        decoded.clear()
        with open_video(path) as (container, stream):
            assert list(Decoder(path, container, stream, sampler, None).frames())
        assert len(decoded) < most


@pytest.mark.parametrize(("first", "second"), [(0, 0), (1000, 0), (0, 1000)])
def test_joined_clips_follow_on(tmp_path, caplog, first, second):
    a = write(tmp_path / "a.ts", range(first, first + 60))
    b = write(tmp_path / "b.ts", range(second, second + 60), options=NO_B)
    a.write_bytes(a.read_bytes() + b.read_bytes())
    check(a, np.arange(120) / 10)
    assert "its clock jumps at 0:00:06.0" in caplog.text
    assert "cut off" not in caplog.text


def test_a_bare_stream_with_no_timing_is_read_at_a_rate_that_is_never_guessed(tmp_path):
    untimed = HEVC | {"x265-params": HEVC["x265-params"] + ":vui-timing-info=0"}
    path = write(tmp_path / "a.hevc", range(40), "hevc", untimed)
    with pytest.raises(ReidError, match=r"a\.hevc: .*--frame-rate"):
        recorded_feeds([Recording(path)])
    frames = list(read_recording(Recording(path, frame_rate=10), 5))
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(20) / 5)
    [(_, again)] = frames_at(path, [3.0], frame_rate=10)
    assert np.array_equal(again, frames[15].picture)


def test_timestamps_outrank_a_given_rate(tmp_path):
    frames = read_recording(Recording(write(tmp_path / "a.mp4", range(5)), frame_rate=25), None)
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(5) / 10)


def test_wide_pixels_are_shown_and_annotated_in_their_true_shape(tmp_path):
    path = write(tmp_path / "a.mp4", range(3), aspect=Fraction(2))
    frame = next(read_video(path, None))
    assert (frame.picture.shape, frame.stretch) == ((48, 128, 3), (2, 1))
    assert np.abs(frame.picture - plainly(path)[0].repeat(2, 1).astype(int)).mean() < 8
    annotate(read_video(path, None), [], tmp_path / "drawn.mp4")
    assert plainly(tmp_path / "drawn.mp4")[0].shape == (48, 128, 3)


@pytest.mark.parametrize(
    ("name", "codec", "sound"), [("a.mkv", "h264", 4), ("a.mkv", "mjpeg", 9), ("a.avi", "mjpeg", 0)]
)
def test_a_file_warns_if_it_is_cut_and_not_if_its_sound_runs_on(
    tmp_path, caplog, name, codec, sound
):
    path = write(tmp_path / name, range(40), codec, {}, sound=sound)
    assert len(list(read_video(path, None))) == 40
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(list(read_video(path, None))) < 30
    assert "is cut off at" in caplog.text


def test_damage_that_the_decoder_conceals_is_reported(tmp_path, caplog):
    path = write(tmp_path / "a.mkv", range(40), "mpeg4", {})
    with av.open(str(path)) as container:
        packet = [bytes(one) for one in container.demux() if one.is_keyframe][1]
    half = len(packet) // 2
    path.write_bytes(path.read_bytes().replace(packet, packet[:half].ljust(len(packet), b"\0")))
    assert len(list(read_video(path, None))) == 40
    assert "has 1 damaged frames" in caplog.text


def test_an_avi_that_states_no_length_is_not_called_cut(tmp_path, caplog):
    data = bytearray((path := write(tmp_path / "a.avi", range(40), "mjpeg", {})).read_bytes())
    length = data.index(b"strh") + 40
    assert data[length : length + 4] == (40).to_bytes(4, "little")
    data[length : length + 4] = (2**30).to_bytes(4, "little")
    path.write_bytes(data)
    assert (len(list(read_video(path, None))), caplog.text) == (40, "")


def test_a_title_that_is_not_utf_8_is_no_obstacle(tmp_path):
    path = write(tmp_path / "a.mp4", range(3), title="Entrance")
    path.write_bytes(path.read_bytes().replace(b"Entrance", b"Entr\xe9e 1"))
    assert len(list(read_video(path, None))) == 3


def test_leaving_early_ends_the_decoding_thread(tmp_path):
    next(read_recording(Recording(write(tmp_path / "a.mp4", range(40))), None))
    gc.collect()
    deadline = time.monotonic() + 30
    while any(thread.name.startswith("reid-decode") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)

"""Against a real RTSP server on loopback."""

import json
import logging
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from reid_sdk.video.feeds import Stream, watch
from reid_sdk.video.live import without_secrets
from tests.reid_sdk.video.test_detectors import family_rows, write_detector
from tests.support import error_of, missing, run_reid

PASSWORD = "s3cretpw"
BITS = 12


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("rtsp"), "tcp") as address:
        yield address


def free_udp_pair():
    """RTP takes an even port, and RTCP the next."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as rtp, suppress(OSError):
            rtp.bind(("127.0.0.1", 0))
            port = rtp.getsockname()[1]
            with socket.socket(type=socket.SOCK_DGRAM) as other:
                other.bind(("127.0.0.1", port ^ 1))
            return port & ~1, port | 1


@contextmanager
def serving(folder, transport):
    if not shutil.which("mediamtx"):
        missing("mediamtx is not on PATH")
    rtp, rtcp = free_udp_pair()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    permissions = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtpAddress": f"127.0.0.1:{rtp}",
        "rtcpAddress": f"127.0.0.1:{rtcp}",
        "rtspTransports": [transport],
        "authInternalUsers": [{"user": "admin", "pass": PASSWORD, "permissions": permissions}],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx"], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("[RTSP]" in line for line in process.stdout)
            yield f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}"
        finally:
            process.terminate()


class Camera:
    """Sends 30 frames a second, each blue with its count in stripes underneath."""

    def __init__(self, address, transport="tcp", aspect=Fraction(1)):
        self.address, self.transport, self.aspect, self.sent = address, transport, aspect, 0

    @contextmanager
    def on_air(self):
        stop, started = threading.Event(), threading.Event()
        thread = threading.Thread(target=self._send, args=(stop, started))
        thread.start()
        try:
            assert started.wait(30)
            yield
        finally:
            stop.set()
            thread.join()

    def _send(self, stop, started):
        with av.open(
            self.address, "w", format="rtsp", options={"rtsp_transport": self.transport}
        ) as out:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
            stream = out.add_stream("h264", 30, options)
            codec = stream.codec_context
            codec.height, codec.width, codec.sample_aspect_ratio = 96, 16 * BITS, self.aspect
            while not stop.wait(1 / 30):
                picture = np.full((96, 16 * BITS, 3), (255, 0, 0), np.uint8)
                picture[64:] = 255 * (self.sent >> np.arange(BITS) & 1).repeat(16)[:, None]
                out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
                self.sent += 1
                started.set()


def count_in(picture):
    return int((picture[80, 8::16, 1] > 127) @ 2 ** np.arange(BITS))


def test_a_slow_consumer_stays_current_and_survives_a_disconnect(server, caplog):
    caplog.set_level(logging.INFO)
    camera, behind, stop = Camera(f"{server}/slow"), [], threading.Event()
    watchdog = threading.Timer(90, stop.set)
    watchdog.start()
    with closing(watch([Stream(None, camera.address)], 5, stop)) as frames, suppress(StopIteration):
        for _ in range(2):
            with camera.on_air():
                for at in range(9):
                    _, frame = next(frames)
                    if at:  # the first may have waited out the disconnect
                        behind.append(camera.sent - count_in(frame.picture))
                    time.sleep(0.2)
    watchdog.cancel()
    assert len(behind) == 16
    assert np.median(behind) < 10  # a queue would be 25 frames longer with each second
    [summary] = [record for record in caplog.records if record.name.endswith(".feeds")]
    received, dropped, reconnections = summary.args[1:]
    assert received - dropped in (18, 19)
    assert (dropped > 18, reconnections) == (True, 1)
    assert PASSWORD not in caplog.text


def test_a_camera_with_only_udp_and_wide_pixels_gives_frames_in_their_true_shape(tmp_path):
    stop = threading.Event()
    watchdog = threading.Timer(30, stop.set)
    watchdog.daemon = True
    watchdog.start()
    with serving(tmp_path, "udp") as server:
        camera = Camera(f"{server}/old", "udp", Fraction(2))
        with camera.on_air(), closing(watch([Stream(None, camera.address)], 10, stop)) as frames:
            first, second = (next(frames)[1].picture for _ in range(2))
    watchdog.cancel()
    assert first.shape == (96, 2 * 16 * BITS, 3)
    assert count_in(first[:, ::2]) < count_in(second[:, ::2]) <= camera.sent


def test_tracking_two_streams_puts_the_password_in_no_output(server, tmp_path):
    detector = write_detector(tmp_path / "d.onnx", *family_rows("v8"), 2, 1)
    camera, folder = Camera(f"{server}/both"), tmp_path / "out"
    outputs = "--out", folder / "a.jsonl", "--video", folder / "a.mp4", "--gallery", folder / "g.db"
    with camera.on_air():
        sources = camera.address, f"door={camera.address}"
        done = run_reid("track", *sources, "--detector", detector, "--seconds", 6, *outputs)
    rows = [json.loads(line) for line in (folder / "a.jsonl").read_text().splitlines()]
    assert {row["camera"] for row in rows} == {"door", without_secrets(camera.address)}
    assert all(row["person"] and abs(row["time"] - time.time()) < 600 for row in rows)
    files = list(folder.iterdir())
    assert len(files) == 4
    assert PASSWORD not in done.stdout + done.stderr + str(files)
    assert not any(PASSWORD.encode() in file.read_bytes() for file in files)


def test_a_wrong_password_is_an_error_that_does_not_repeat_it(server, tmp_path):
    detector = write_detector(tmp_path / "d.onnx", *family_rows("v8"), 2, 1)
    address = server.replace(PASSWORD, "wr0ngpw") + "/x"
    line = error_of("track", address, "--detector", detector, "--model", "default")
    assert "401" in line
    assert "wr0ngpw" not in line


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:pw@cam:554/main", "rtsp://cam:554/main"),
        ("rtsp://admin:p@/#w@cam/main", "rtsp://cam/main"),
        ("http://cam/video.cgi?user=a&pwd=pw", "http://cam/video.cgi"),
        ("rtsp://cam/user=admin_password=pw_channel=1", "rtsp://cam/"),
        ("rtsp://admin:pw?=@cam/main", "rtsp://…"),
        ("http://cam/x?pwd=a@pw", "http://…"),
        ("rtsp:/admin:pw@cam", "rtsp://cam"),
        ("admin:pw@cam/main", "cam/main"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, shown):
    assert without_secrets(address) == shown

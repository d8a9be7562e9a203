import json
import signal
from itertools import count

import cv2
import numpy as np
import pytest

from reid_sdk import Gallery, ReidError
from reid_sdk.cli.index import index
from reid_sdk.images import decode
from reid_sdk.tracking import results
from reid_sdk.video.files import read_video
from reid_sdk.video.frames import player_time
from tests.reid_sdk.video.test_detectors import family_rows, write_detector
from tests.scenes import band_model, crop, film, scene, write_video
from tests.support import error_of, run_reid, write_figure

TABLE = """path,camera,start,detections
door.mp4,door,2026-05-01T12:10:00Z,door.det
yard.mp4,yard,2026-05-01T12:00:00Z,yard.det
undated.mp4,,,undated.det
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Three recordings in which person 1 appears four times, and the options that describe them."""
    folder = tmp_path_factory.mktemp("site")
    film(folder / "door.mp4", 9, (1, 0, 2, 20), (2, 1, 4, 120), (1, 7, 9, 20))
    film(folder / "yard.mp4", 4, (3, 0, 3, 20), (1, 2, 4, 120))
    film(folder / "undated.mp4", 3, (1, 1, 3, 20))
    (folder / "list.csv").write_text(TABLE)
    band_model().save(folder / "model.onnx")
    return folder, "--recordings", folder / "list.csv", "--model", folder / "model.onnx"


@pytest.fixture(scope="module")
def indexed(site, tmp_path_factory):
    gallery = "--gallery", tmp_path_factory.mktemp("indexed") / "g.db"
    return run_reid("index", *site, *gallery), gallery


def test_index_then_search_gives_each_appearance_in_time_order(indexed, tmp_path):
    done, gallery = indexed
    assert "Added 6" in done.stdout
    [note] = done.stderr.splitlines()
    assert "undated.mp4: its start is unknown" in note
    assert note.endswith("list.csv has its path and a start")
    cv2.imwrite(str(tmp_path / "q.png"), crop(1))
    sheet = tmp_path / "sheet.png"
    found = run_reid("search", tmp_path / "q.png", *gallery, "--all", "--json", "--sheet", sheet)
    assert [(m["camera"], m["time"], m["offset"]) for m in json.loads(found.stdout)] == [
        ("yard", "2026-05-01T12:00:02Z", 2),
        ("door", "2026-05-01T12:10:00Z", 0),
        ("door", "2026-05-01T12:10:07Z", 7),
        (None, None, 1),
    ]
    assert decode(sheet).shape[1] == 12 + 5 * 124
    assert " 0:00:07.0 " in run_reid("search", tmp_path / "q.png", *gallery).stdout


def test_a_list_given_as_footage_makes_no_gallery(site, tmp_path):
    with pytest.raises(ReidError, match="as --recordings"):
        index([site[0] / "list.csv"], str(tmp_path / "g.db"))
    assert not list(tmp_path.iterdir())


def test_an_offset_is_shown_as_a_player_shows_it():
    assert [*map(player_time, (0, 59.96, 3723.44))] == ["0:00:00.0", "0:01:00.0", "1:02:03.4"]


def test_all_goes_past_any_fixed_number_of_matches(tmp_path, site):
    cv2.imwrite(str(tmp_path / "q.png"), crop(1))
    with Gallery(tmp_path / "g.db", band_model()) as gallery:
        own = crop(1)[::4, 0, ::-1].T.ravel() / 255 - 0.5
        gallery.add(None, [own] * 150 + [-own] * 150, times=range(300, 0, -1))
    found = run_reid(
        "search", tmp_path / "q.png", "--gallery", tmp_path / "g.db", "--all", "--json"
    )
    assert [match["entry"] for match in json.loads(found.stdout)] == list(range(150, 0, -1))


def test_a_screenshot_takes_a_box_or_shows_its_people_to_choose_from(indexed, tmp_path):
    frame, boxes = scene((2, 60), (3, 300))
    cv2.imwrite(str(tmp_path / "shot.png"), frame)
    rows, _ = family_rows("finished")
    rows[:3] = [*boxes[1] / 7.5, 0.9, 0], [*boxes[0] / 7.5, 0.9, 0], [0] * 6
    detector = write_detector(tmp_path / "d.onnx", rows, (9, 4), 0, 99)
    search = "search", tmp_path / "shot.png", *indexed[1], "--detector", detector, "--json", "-k", 1
    asked = run_reid(*search, "--sheet", tmp_path / "people.png", ok=False)
    assert "2       300,80,332,144" in asked.stderr
    assert "shows 2 people" in asked.stderr.splitlines()[-1]
    assert decode(tmp_path / "people.png").shape[1] == 12 + 2 * 124
    for choice, camera in ((("--person", 2), "yard"), (("--box", "60,80,92,144"), "door")):
        [match] = json.loads(run_reid(*search, *choice).stdout)
        assert (match["camera"], match["confident"]) == (camera, True)
    assert "none of its 480x240" in error_of(*search, "--box", "600,0,700,99")


def test_track_writes_final_ids_and_annotated_videos(site, tmp_path):
    run_reid("track", *site, "--out", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4")
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert len(rows) == 5 * (7 + 5 + 2)
    assert list(dict.fromkeys(row["camera"] for row in rows)) == ["yard", "door", "undated"]
    people = {(row["camera"], row["box"][1]): row["person"] for row in rows}
    assert people["yard", 120] == people["door", 20] == people["undated", 20]
    assert {row["person"] for row in rows} == {1, 2, 3}  # even in each track's first frame
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 4
    drawn = list(read_video(tmp_path / "a-door.mp4", None))
    assert [frame.offset for frame in drawn] == pytest.approx(np.arange(45) / 5)
    assert np.ptp(drawn[0].picture[10:18, 20:30]) > 60  # the label, over plain ground


def test_two_recordings_of_unknown_start_are_not_simultaneous_and_not_from_1970(site, tmp_path):
    folder, (*_, model) = site[0], site
    (tmp_path / "site.toml").write_text('[[travel]]\nbetween = ["door", "yard"]\nseconds = 60')
    inputs = [folder / "door.mp4", folder / "yard.mp4", "--model", model]
    inputs += ["--detections", folder / "door.det", "--detections", folder / "yard.det"]
    outputs = "--gallery", tmp_path / "g.db", "--out", tmp_path / "mot.txt"
    done = run_reid("track", *inputs, *outputs, "--site", tmp_path / "site.toml", "--fps", 10)
    assert done.stderr.count("its start is unknown") == 2
    door, yard = (np.loadtxt(tmp_path / f"mot-{n}.txt", delimiter=",") for n in ("door", "yard"))
    given = np.loadtxt(folder / "door.det", delimiter=",")
    assert np.array_equal(np.delete(door, 1, axis=1), np.delete(given, 1, axis=1))
    assert set(door[door[:, 3] == 20, 1]) == set(yard[yard[:, 3] == 120, 1]) == {1}
    with Gallery(tmp_path / "g.db") as gallery:
        assert gallery.expire(600).entries == 0
        assert [entry.time for entry in gallery.entries()] == [None] * 5


def test_without_a_file_boxes_and_events_are_printed_as_they_happen(site):
    lines = run_reid("track", site[0] / "yard.mp4", *site[1:]).stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row["person"] for row in rows if row.get("event") == "new"] == [1, 2]
    assert rows[0]["person"] is None


def test_track_ends_with_whom_it_saw_and_what_never_moved(site, tmp_path):
    shown = [scene((1, 20 + 3 * at), (2, 300, 170)) for at in range(130)]
    write_video(tmp_path / "shop.mp4", [picture for picture, _ in shown])
    rows = [(at + 1, -1, *box[:2], 32, 64, 0.9) for at in range(130) for box in shown[at][1]]
    np.savetxt(tmp_path / "shop.det", rows, "%g", ",")
    track = "track", "shop.mp4", "--detections", "shop.det", *site[3:], "--out", "a.jsonl"
    lines = run_reid(*track, cwd=tmp_path).stderr.splitlines()
    assert lines[1:3] == ["Saw 2 people.", "person  seconds  cameras"]
    assert lines[3].split() == ["1", "12.6", "shop"]
    assert lines[5].startswith("shop: something stood at [300, 170, 332, 234] for 13 s")


def test_track_will_not_write_over_what_it_reads(site):
    video = site[0] / "door.mp4"
    assert "is being read" in error_of("track", video, *site[1:], "--video", video)


def test_explaining_needs_a_matcher(indexed, tmp_path):
    cv2.imwrite(str(tmp_path / "q.png"), crop(1))
    search = "search", tmp_path / "q.png", *indexed[1]
    assert "needs a QAConv model" in error_of(*search, "--explain", tmp_path / "why.png")


def test_a_folder_that_is_given_itself_is_a_camera_too(tmp_path):
    for name in ("door/a.jpg", "site/hall/monday/b.jpg"):
        write_figure(tmp_path / name, 1)
    run_reid("index", "door", "site", "--camera-folders", "--gallery", "g.db", cwd=tmp_path)
    with Gallery(tmp_path / "g.db") as gallery:
        assert gallery.cameras() == {"door": 1, "hall": 1}


def test_track_will_not_write_over_its_list(site, tmp_path):
    table = tmp_path / "list.txt"
    table.write_text("path,camera\ndoor.mp4,door\n")
    track = "track", site[0] / "door.mp4", "--recordings", table
    assert "is being read" in error_of(*track, "--out", table)
    assert table.read_text() == "path,camera\ndoor.mp4,door\n"


@pytest.mark.parametrize("option", ["--sheet", "--explain"])
def test_search_will_not_write_over_its_query(indexed, tmp_path, option):
    query = tmp_path / "q.png"
    cv2.imwrite(str(query), crop(1))
    assert "is being read" in error_of("search", query, *indexed[1], option, query)
    assert np.array_equal(decode(query), crop(1))


def test_what_killed_runs_left_is_kept(site, tmp_path):
    (tmp_path / "a.jsonl.partial.1").write_text("first")
    (tmp_path / "a.jsonl.partial").write_text("second")
    done = run_reid("track", site[0] / "yard.mp4", *site[1:], "--out", tmp_path / "a.jsonl")
    assert "a.jsonl.partial.2" in done.stderr
    assert [path.read_text() for path in sorted(tmp_path.glob("*.partial*"))] == ["first", "second"]


def test_a_run_that_is_stopped_in_a_recording_says_so(site, tmp_path):
    track = "track", site[0] / "yard.mp4", *site[1:], "--out", tmp_path / "a.jsonl"
    assert "Stopped before the end" not in run_reid(*track).stderr
    whole = (tmp_path / "a.jsonl").read_text()
    assert "Stopped before the end" in run_reid(*track, prepare=interrupt_tracking).stderr
    assert 0 < len((tmp_path / "a.jsonl").read_text()) < len(whole)


def interrupt_tracking(monkeypatch):
    """At the tenth frame."""
    rows, frames = results.box_rows, count(1)

    def interrupting(*arguments):
        if next(frames) == 10:
            signal.raise_signal(signal.SIGINT)
        return rows(*arguments)

    monkeypatch.setattr(results, "box_rows", interrupting)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov"])
def test_an_annotated_video_replaces_only_another_such(site, tmp_path, suffix):
    out = tmp_path / f"a{suffix}"
    track = "track", site[0] / "undated.mp4", *site[1:], "--video", out
    out.write_bytes(recording := (site[0] / "door.mp4").read_bytes())
    assert "may be a recording" in error_of(*track)
    assert out.read_bytes() == recording
    out.unlink()
    for _ in range(2):
        assert f"Wrote {out}" in run_reid(*track).stderr


def test_endless_seconds_are_no_limit(site):
    track = "track", site[0] / "yard.mp4", *site[1:]
    done = run_reid(*track, "--seconds", "inf")
    assert done.stdout
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("start", ["rtsp://", "door=rtsp://", ""])
def test_index_refuses_an_address_without_showing_its_password(tmp_path, start):
    address = f"{start}admin:hunter2@127.0.0.1:1/main"
    error = error_of("index", address, "--gallery", tmp_path / "g.db")
    assert "127.0.0.1:1/main: not a file; use reid track" in error
    assert "hunter2" not in error

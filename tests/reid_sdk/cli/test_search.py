import json
from pathlib import Path

import numpy as np
import pytest
import typer

from reid_sdk import Gallery
from reid_sdk.cli.report import report
from reid_sdk.cli.search import search
from reid_sdk.gallery import NewEntry
from reid_sdk.images import decode, encode_png
from tests.serving.support import fingerprint_model, jpeg
from tests.support import error_of, run_reid

NOON = 1_777_636_800  # UTC, on 1 May 2026


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    coat, bag, hat = np.eye(96)[:3]
    people = [
        [(coat, "door"), (coat + 0.1 * hat, "door"), (hat, "yard")],
        [(coat + 0.9 * bag, "door")] * 2,
        [(coat + hat, "door")],
    ]
    more = {"time": NOON, "offset": 5, "first": 5, "last": 9, "thumbnail": jpeg(1)}
    with Gallery(path := tmp_path_factory.mktemp("search") / "g.db", fingerprint_model()) as opened:
        opened.write_people(
            [[NewEntry(v, None, "tracked", camera, **more) for v, camera in own] for own in people]
        )
    return "--gallery", path


def rows_of(table):
    names, *lines = map(str.split, table.splitlines())
    return [dict(zip(names, cells, strict=True)) for cells in lines]


def test_the_table_is_by_person_with_every_camera_and_in_the_zone(gallery, tmp_path):
    local = "--zone", "Asia/Tokyo", "--since", "2026-05-01T21:00"
    sheet = "--sheet", tmp_path / "s.png"
    rows = rows_of(run_reid("search", "--entry", 1, "-k", 2, *gallery, *local, *sheet).stdout)
    assert [(row["entry"], row["rank"]) for row in rows] == [("2", "1"), ("3", "3"), ("4", "2")]
    assert (rows[0]["time"], rows[0]["span"]) == ("2026-05-01T21:00:00+09:00", "21:00:00-21:00:04")
    assert decode(sheet[1]).shape[1] == 12 + 4 * 124
    assert run_reid("gallery", "entries", *gallery, *local).stdout.count("T21:00:00+09:00") >= 6


def test_a_large_upright_picture_is_said_to_be_taken_whole(gallery, tmp_path):
    (frame := tmp_path / "frame.png").write_bytes(encode_png(np.zeros((576, 360, 3), np.uint8)))
    assert "as one person" in run_reid("search", frame, *gallery).stderr


def test_all_says_why_it_found_nobody(gallery, tmp_path):
    (crop := tmp_path / "crop.jpg").write_bytes(jpeg(2))
    why, next_step = run_reid("search", crop, "--all", *gallery).stdout.splitlines()
    assert "The best, entry" in why
    assert "without --all" in next_step
    done = run_reid("search", crop, "--all", "--in-camera", "x", *gallery)
    assert "No entries pass" in done.stdout
    assert "no camera named 'x'. It has 'door', 'yard'" in done.stderr


def test_a_report_of_several_people_says_so(gallery, tmp_path, capsys):
    report(str(gallery[1]), tmp_path / "r.csv", [1, 2])
    assert "different people" not in capsys.readouterr().err
    report(str(gallery[1]), tmp_path / "r.csv", [1, 4])
    assert "1 is person 1, 4 is person 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mistake", "cure"),
    [
        ({"images": [Path("2")]}, "repeat the option"),
        ({"since": "2026-05-01", "until": "2026-05-01", "zone": "UTC"}, "give the next"),
    ],
)
def test_a_slip_in_the_options_is_explained(mistake, cure):
    with pytest.raises(typer.BadParameter, match=cure):
        search("absent.db", entry=[1], **mistake)


def test_a_rejection_lowers_its_like_and_must_name_an_entry(gallery):
    reject = "search", "--entry", 1, *gallery, "--json", "-k", 2, "--reject"
    assert [match["entry"] for match in json.loads(run_reid(*reject, 4).stdout)] == [2, 6]
    assert "no entry 44" in error_of(*reject, 44)

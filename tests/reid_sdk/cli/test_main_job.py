import json
import re
import shutil

import numpy as np
import pytest

from reid_sdk.images import decode
from reid_sdk.video.files import read_video
from tests.support import error_of, python, run_reid


def test_the_demo_finds_its_figure_follows_people_and_reports(tmp_path):
    output = run_reid("demo", cwd=tmp_path).stdout
    assert "draws itself" in output
    assert "reid index my-crops" in output
    assert next(line for line in output.splitlines() if line.startswith("1 ")).endswith(
        "figure-00.jpg"
    )
    assert decode(tmp_path / "reid-demo/sheet.png").std() > 20

    drawn = tmp_path / "reid-demo/drawn"
    routes = re.findall(r"^\d +(Ana|-) +([a-z >]+)$", output, re.MULTILINE)
    others = [("-", "door"), ("-", "door > yard"), ("-", "yard > door")]
    assert sorted(routes) == [*others, ("Ana", "door > yard")]
    assert "4 different people" in output
    assert output.endswith("reid serve --gallery reid-demo/drawn/people.db\n")
    assert re.findall(r"<h2>\d\. (\w+)", (drawn / "report.html").read_text()) == ["door", "yard"]
    plain, tracked = (
        [*read_video(drawn / name, 1)][3].picture.astype(int)
        for name in ("door.mp4", "tracked-door.mp4")
    )
    assert (np.abs(tracked - plain).max(axis=2) > 40).sum() > 1000  # two boxes and their tags


def test_index_then_search(market, tmp_path):
    folder, gallery = tmp_path / "crops", ("--gallery", tmp_path / "g.db")
    shutil.copytree(market / "bounding_box_test", folder / "hall")
    for name in ("Thumbs.db", ".DS_Store", "._a.jpg", "bro\nken.jpg"):
        (folder / name).write_text("no picture")
    done = run_reid(
        "index", folder, *gallery, "--camera-folders", "--time", "2026-05-01T14:30+02:00"
    )
    assert "Added 56" in done.stdout
    terms, complaint = done.stderr.splitlines()
    assert "'default' is for research use only" in terms
    assert "bro\\nken.jpg" in complaint
    again = run_reid("index", folder, *gallery)
    assert "Added 0, already held 56" in again.stdout
    assert "research" not in again.stderr

    search = ("search", market / "query/0020_c1s1_000009_00.jpg", *gallery)
    matches = json.loads(
        run_reid(*search, "--json", "-k", 12, "--sheet", tmp_path / "s.png").stdout
    )
    assert len(matches) == 12
    assert all("/0020_" in match["source"] for match in matches[:2])
    assert (matches[0]["camera"], matches[0]["time"]) == ("hall", "2026-05-01T12:30:00Z")
    assert decode(tmp_path / "s.png").shape[0] > 2 * 224
    assert matches[0]["source"] in run_reid(*search).stdout.splitlines()[1]
    assert "No entries" in run_reid(*search, "--in-camera", "door").stdout


@pytest.mark.parametrize(
    ("command", "cause"), [("search", "no such gallery"), ("index", "no pictures")]
)
def test_a_mistake_is_one_line_and_makes_no_gallery(tmp_path, command, cause):
    assert cause in error_of(command, tmp_path, "--gallery", tmp_path / "g.db")
    assert not list(tmp_path.iterdir())


def test_bench_times_files_and_boxes(market):
    jobs = json.loads(run_reid("bench", market / "query", "--seconds", 0, "--json").stdout)["jobs"]
    assert [job["crops"] for job in jobs] == [1, 14, 1, 10, 50]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [([], "Commands:"), (["--version"], "reid-sdk 0."), (["export"], "python -m export.NAME")],
)
def test_a_first_guess_gets_an_answer(arguments, shown):
    done = run_reid(*arguments, ok=arguments == ["--version"])
    assert shown in done.stdout + done.stderr


def test_listing_the_commands_loads_no_runtime_or_exporter():
    code = "import sys, reid_sdk.cli; reid_sdk.cli.app_for([]); print(*sys.modules)"
    assert not {"onnx", "openvino", "torch", "scipy"} & set(python("-c", code).stdout.split())

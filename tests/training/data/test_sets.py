from collections import Counter

import numpy as np
import pytest

from reid_sdk import ReidError
from tests.support import python, write_figure, write_market
from training.data import sets
from training.data.sets import read_sets
from training.methods.samplers import ImageQueues


def test_mixed_sets_keep_their_people_apart_and_hold_some_out(market, tmp_path):
    twin = write_market(tmp_path / "drawn", 6, 0)  # the same name, and the same IDs
    people, held_out = read_sets([market, twin], 0.2, 200, 0)
    assert (len(people), len(held_out), people.set_names) == (18, 4, ["drawn-1", "drawn-2"])
    assert not {s.person for s in people.samples} & {s.person for s in held_out.samples}
    for person, rows in enumerate(people.rows):
        assert people.labels[rows].tolist() == [person] * 4
        root = (market, twin)[people.sets[person]]
        assert all(people.samples[row].path.is_relative_to(root) for row in rows)
    with pytest.raises(ReidError, match="given twice"):
        read_sets([market, market / "query" / ".."], 0.2, 200, 0)


def test_names_give_the_same_labels_in_every_process_and_layout(tmp_path, monkeypatch):
    lines = []
    for person, name in enumerate(["Zoë", "ana", "李", "Bob, Jr.", "007 b", "carl"]):
        for camera in ("door", "hall"):
            write_figure(tmp_path / "set" / name / camera / "a.jpg", person)
            lines.append(f'"set\\{name}\\{camera}\\a.jpg";"{name}";{camera}')
    text = "\n".join(["Path;Person;Camera", *reversed(lines), ";;"])
    (tmp_path / "set.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    script = """import pathlib, sys
from training.data.sets import read_sets
for path in sys.argv[1:]:
    people, held_out = read_sets([pathlib.Path(path)], 0.3, 200, 0)
    print(ascii([people.samples, people.labels.tolist(), held_out.samples]))"""
    printed = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        printed += python("-c", script, tmp_path / "set", tmp_path / "set.csv").stdout.splitlines()
    assert printed == [printed[0]] * 4
    assert "[0, 0, 1, 1, 2, 2, 3, 3]" in printed[0]


def test_a_large_validation_set_is_thinned_across_its_cameras(market, monkeypatch):
    monkeypatch.setattr(sets, "MOST_VALIDATED", 8)
    _, held_out = read_sets([market], 0.25, 200, 0)
    cameras = [[held_out.samples[row].camera for row in rows] for rows in held_out.rows]
    assert cameras == [["drawn/1", "drawn/2"]] * 4


def test_a_queue_gives_every_picture_its_turn():
    queues = ImageQueues([np.arange(5), np.array([9])], np.random.default_rng(0))
    drawn = np.array([queues.batch([0, 1], 2) for _ in range(10)])
    for turn in drawn[:, :2].reshape(4, 5):
        assert sorted(turn) == [0, 1, 2, 3, 4]
    assert Counter(drawn[:, 2:].ravel()) == {9: 20}

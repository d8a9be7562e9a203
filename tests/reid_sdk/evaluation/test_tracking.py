import json
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.evaluation.track_files import read_views
from reid_sdk.evaluation.tracking import View, sampled_frames, score_tracks
from reid_sdk.video.frames import Sampler
from tests.support import run_reid


def box(frame, given, place, *rest, shift=0.0):
    """People stand in places that are far apart."""
    return [frame, given, 100 * place + shift, 0, 40, 90, *rest, *[np.nan] * (4 - len(rest))]


def walking(frames, *pairs):
    return np.reshape([box(at, given, place) for at in frames for given, place in pairs], (-1, 10))


def alone(truth, tracks):
    return score_tracks({"a": View(np.array(truth), np.array(tracks))}).across


def by_definition(truth, tracks, hits):
    """IDF1 by trying every pairing, and HOTA. `hits` are (person, ID, IoU), each with no rival."""
    people, ids = Counter(truth), Counter(tracks)
    pairs = Counter((person, given) for person, given, iou in hits if iou >= 0.5)
    choices = permutations([*ids, *[None] * (len(people) - len(ids))], len(people))
    best = max(sum(pairs[pair] for pair in zip(people, one, strict=True)) for one in choices)
    hota = []
    for alpha in np.arange(1, 20) / 20:
        true = Counter((person, given) for person, given, iou in hits if iou >= alpha)
        association = sum(n * n / (people[p] + ids[g] - n) for (p, g), n in true.items())
        hota.append(np.sqrt(association / (len(truth) + len(tracks) - true.total())))
    return 200 * best / (len(truth) + len(tracks)), 100 * np.mean(hota)


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_their_definitions_within_and_across_cameras(seed):
    rng, views, lists = np.random.default_rng(seed), {}, ([], [], [])
    for camera in "ab":
        truth, tracks = walking(range(1, 41), (0, 0), (1, 1), (2, 2)), []
        lists[0].extend((camera, person) for person in truth[:, 1])
        for frame in range(1, 41):
            if frame % 15 == 1:
                ids = rng.permutation(4)
            for place in np.flatnonzero(rng.random(4) < [0.9, 0.9, 0.9, 0.3]):
                shift = rng.uniform(0, 18)
                tracks.append(box(frame, ids[place], place, shift=shift))
                lists[1].append((camera, ids[place]))
                if place < 3:
                    lists[2].append(((camera, place), lists[1][-1], (40 - shift) / (40 + shift)))
        views[camera] = View(truth, np.array(tracks))
    report = score_tracks(views)
    truth, tracks, hits = lists
    expected = by_definition(
        [p for _, p in truth], [g for _, g in tracks], [(p[1], g[1], iou) for p, g, iou in hits]
    )
    assert (report.across.idf1, report.across.hota) == pytest.approx(expected)
    assert (report.within.idf1, report.within.hota) == pytest.approx(by_definition(*lists))
    of_a = [[one for one in side if one[0] == "a"] for side in (truth, tracks)]
    expected = by_definition(*of_a, [hit for hit in hits if hit[0][0] == "a"])
    assert (report.cameras["a"].idf1, report.cameras["a"].hota) == pytest.approx(expected)


@pytest.mark.parametrize(("rate", "fps"), [(25, 25), (25, 5), (25, 7), (30, 8), (25, 12), (7, 5)])
def test_sampling_costs_nothing_and_a_lost_stretch_costs_its_share(rate, fps):
    truth, sampler = walking(range(1, 601), (1, 0)), Sampler(fps)
    frames = np.array([at + 1 for at in range(600) if sampler.takes(at / rate)])
    perfect = alone(truth, walking(frames, (7, 0)))
    assert (perfect.idf1, perfect.hota) == pytest.approx((100, 100), abs=0.5)
    found = frames[(abs(frames - 150) < 100) | (abs(frames - 450) < 50)]
    assert alone(truth, walking(found, (7, 0))).idr == pytest.approx(50, abs=1.5)


def test_holes_are_filled_at_the_pace_of_the_rest():
    assert sampled_frames(np.array([11, 16, 21, 26, 41]), 52).tolist() == list(range(1, 52, 5))


def test_only_labelled_frames_are_scored(caplog):
    scores = alone(walking(range(1, 52, 10), (1, 0)), walking(range(1, 61), (7, 0)))
    assert (scores.idf1, scores.frames) == (100, 6)
    assert "ends at frame 51, so 9 boxes are unscored" in caplog.text


def test_ignored_people_and_their_likenesses_count_neither_way_but_a_car_is_nobody():
    flags_and_classes = [(1, 1), (0, 1), (0, 7), (0, 12), (0, 3)]
    truth = [box(1, at, at, *pair, 1) for at, pair in enumerate(flags_and_classes)]
    assert alone(truth, walking([1], (0, 0))).idf1 == 100
    everything = alone(truth, walking([1], *[(at, at) for at in range(5)]))
    assert (everything.idp, everything.idr, everything.people) == (50, 100, 1)
    mot15 = [box(1, 1, 0, 1, 7, 3.5, 0)]  # 7 is a place on the ground
    assert alone(mot15, walking([1], (0, 0))).idf1 == 100


def test_one_id_on_two_boxes_finds_one_person():
    scores = alone(walking([1, 2], (1, 0), (2, 1)), walking([1, 2], (7, 0), (7, 1)))
    assert (scores.idf1, scores.ids) == (50, 1)
    with pytest.raises(ReidError, match="one ID twice in frame 1"):
        alone(walking([1], (1, 0), (1, 1)), walking([1], (7, 0)))


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Two people, whose IDs are swapped in the second camera."""
    monkeypatch.chdir(tmp_path)
    np.savetxt("gt.txt", walking(range(1, 21), (1, 0), (2, 1))[:, :6], "%g", ",")
    lines = []
    for camera, ids in ("door", (5, 6)), ("yard", (6, 5)):
        rows = walking(range(1, 21, 3), (ids[0], 0), (ids[1], 1), (-1, 2))[:, :6]
        np.savetxt(f"{camera}.txt", rows, "%g", ",")
        for frame, given, x, y, width, height in rows.astype(int).tolist():
            row = {"camera": camera, "source": f"day/{camera}.mp4", "frame": frame}
            row |= {"person": given if given > 0 else None, "box": [x, y, x + width, y + height]}
            lines.append(json.dumps(row) + "\n")
    (tmp_path / "out.jsonl").write_text("".join(lines))
    (tmp_path / "log.jsonl").write_text('{"event": "new", "person": 1}\n')
    return tmp_path


def test_the_command_scores_both_kinds_of_output_alike(files):
    truth = "--truth", "yard=gt.txt", "--truth", "door=gt.txt"
    table = run_reid("evaluate", "--tracks", "out.jsonl", *truth).stdout.splitlines()
    assert [line.split()[-9] for line in table] == ["IDF1", "100.0", "100.0", "100.0", "50.0"]
    texts = "--tracks", "door=door.txt", "--tracks", "yard.txt"
    report = json.loads(run_reid("evaluate", *texts, *truth, "--json").stdout)
    assert (report["within"]["hota"], report["across"]["idf1"]) == (100, 50)


@pytest.mark.parametrize(
    ("tracks", "names", "cause"),
    [
        ("out.jsonl", [None], "NAME=.*one of door, yard"),
        ("out.jsonl", ["gate"], "one of door, yard"),
        ("out.jsonl", ["door", "door.mp4"], "door has a truth already"),
        ("log.jsonl", [None], "not the final IDs"),
        ("absent.txt", [None], "No such file"),
    ],
)
def test_files_that_cannot_be_paired_are_refused(files, tracks, names, cause):
    with pytest.raises(ReidError, match=cause):
        read_views([(None, files / tracks)], [(name, files / "gt.txt") for name in names])

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reid_sdk import ReIdentifier, ReidError
from reid_sdk.cameras import History, MultiCameraTracker, Site
from reid_sdk.evaluation.timing import drawn_frame
from tests.scenes import NOBODY, band_model, crop, scene, walk


def history_of(tracker):
    tracker.finish()
    history = History()
    for event in tracker.events():
        history.add(event)
    return history


def test_a_person_has_one_id_across_cameras_and_a_stranger_another(tracker):
    first = walk(tracker, "door", 0, (1, 50), (2, 200))
    second = walk(tracker, "yard", 30, (3, 20), (2, 100), (1, 300))
    assert second[1:] == first[::-1]
    assert len({*first, *second} - {-1}) == 3
    assert sorted(event.kind for event in tracker.events()) == ["linked"] * 2 + ["new"] * 3


def test_the_bundled_model_knows_the_same_picture_again(shared_reid):
    with ReIdentifier(shared_reid.gallery.model) as reid, MultiCameraTracker(reid) as tracker:
        frame, boxes = drawn_frame(1)
        ids = [
            [tracker.update(camera, frame, boxes, time=start + at / 5) for at in range(5)][-1][0]
            for camera, start in (("door", 0), ("door", 300), ("yard", 600))
        ]
    assert ids[0] == ids[1] == ids[2] > 0


def test_two_cameras_that_each_report_track_1_show_two_people_unless_they_match(tracker):
    ids = [
        walk(tracker, camera, 0, (person, 50), track_ids=[1])
        for camera, person in (("a", 1), ("b", 2), ("c", 1))
    ]
    assert ids[0] == ids[2] != ids[1]


def test_two_identical_crops_in_one_frame_get_two_ids(tracker):
    for start in (0, 100):
        ids = walk(tracker, "door", start, (1, 50), (1, 300))
        assert len(set(ids) - {-1}) == 2


def test_motion_tells_twins_apart_after_a_gap(tracker):
    before = walk(tracker, "door", 0, (1, 50), (1, 300))
    tracker.update("door", scene()[0], NOBODY, time=2)
    assert walk(tracker, "door", 2.8, (1, 328), (1, 78)) == before[::-1]


@pytest.mark.parametrize(
    ("site", "later", "same"),
    [
        (Site(travel={("door", "yard"): 60}), 30, False),
        (Site(travel={("yard", "door"): 60}), 62, True),
        (Site(travel={("door", "yard"): 0}), 0, False),
        (Site([("door", "hall")]), 0, False),
        (Site([("door", "hall", "yard")]), 0, True),
        (None, 0, True),
    ],
)
def test_a_match_that_needs_an_impossible_journey_is_not_merged(reid, site, later, same):
    with MultiCameraTracker(reid, site=site) as tracker:
        ids = walk(tracker, "door", 0, (1, 50)) + walk(tracker, "yard", later, (1, 50))
    assert (ids[0] == ids[1]) == same
    assert len(reid.gallery.people()) == 2 - same


def test_twins_on_cameras_that_report_in_turn_do_not_pass_one_id_between_them(reid):
    tracker = MultiCameraTracker(reid, site=Site([("a", "c"), ("b", "d")]))
    ids = [tracker.update("ab"[at % 2], *scene((1, 50)), time=at / 10)[0] for at in range(30)]
    assert (set(ids[::2]), set(ids[1::2])) == ({1}, {2})


def test_times_on_a_new_clock_are_not_simultaneous_with_earlier_ones(reid):
    tracker = MultiCameraTracker(reid, site=Site(travel={("door", "yard"): 60}))
    ids = []
    for camera in ("door", "yard", "yard"):
        ids += walk(tracker, camera, 0, (1, 50))
        tracker.new_clock()
    assert len(set(ids)) == 1
    assert [entry.time for entry in reid.gallery.entries()] == [None] * 3


def test_a_swap_by_the_motion_tracker_is_repaired_and_the_record_corrected(tracker):
    seen = []
    for at in range(40):
        keys = [7, 8] if at < 20 else [8, 7]
        frame, boxes = scene((1, 50 + at), (2, 100 + at))
        seen.append(tracker.observe("door", frame, boxes, time=at / 5, track_ids=keys))
    true = seen[10].people.tolist()
    assert seen[20].people.tolist() == true[::-1]
    assert seen[-1].people.tolist() == true
    history = history_of(tracker)
    for row in (0, 1):
        final = [history.person(one.tracks[row], at / 5) for at, one in enumerate(seen)]
        assert set(final) <= {true[row], -1}
        assert final.count(-1) <= 6


def test_a_track_that_passes_to_a_stranger_gets_another_id(tracker):
    before = walk(tracker, "door", 0, (1, 50), frames=10, track_ids=[1])
    assert walk(tracker, "door", 2, (2, 70), frames=20, track_ids=[1]) not in (before, [-1])


def test_a_link_made_late_merges_the_ids(tracker, reid):
    [known] = walk(tracker, "door", 0, (1, 50))
    frame, boxes = scene((9, 0))  # at the edge, where a third of the box shows something else
    for at in range(4):
        half = boxes - (20, 0, 20, 0)
        early = tracker.observe("yard", frame, half, time=20 + at / 5, track_ids=[1])
    assert early.people[0] not in (known, -1)
    assert walk(tracker, "yard", 20.8, (1, 4), track_ids=[1]) == [known]
    assert history_of(tracker).person(early.tracks[0], 20) == known
    assert [person.person for person in reid.gallery.people()] == [known]


def test_enrolled_people_get_their_names_and_strangers_none(tracker, reid):
    ana = reid.enroll("ana", crop(1))
    ids = walk(tracker, "door", 0, (1, 50), (2, 200))
    [late] = walk(tracker, "yard", 0, (3, 50), frames=3)
    bo = reid.enroll("bo", crop(3))
    assert ids[0] == ana != ids[1]
    assert walk(tracker, "yard", 0.6, (3, 56), frames=30) == [bo]
    seen = tracker.observe("door", *scene((1, 60), (2, 210)), time=1)
    assert seen.names == ["ana", None]
    assert [(e.previous, e.name) for e in tracker.events() if e.kind == "merged"] == [(late, "bo")]


def test_one_name_is_not_given_to_two_people_in_a_frame(tracker, reid):
    ana = reid.enroll("ana", crop(1))
    assert walk(tracker, "door", 0, (1, 50), (1, 300)).count(ana) == 1


def test_only_a_few_crops_are_embedded(tracker, reid, monkeypatch):
    crops, real = [], reid.embedder.batches
    monkeypatch.setattr(reid.embedder, "batches", lambda some: crops.extend(some) or real(some))
    for at in range(300):
        behind = (1, 104, 76) if at > 60 else (1, 200, 76)
        ids = tracker.update("door", *scene(behind, (2, 100)), time=at / 30, track_ids=[1, 2])
    assert 10 < len(crops) < 75
    assert ids.tolist() == [1, 2]


def test_a_detectors_passing_mistake_and_its_faint_boxes_become_nobody(tracker, reid):
    assert walk(tracker, "door", 0, (1, 50), frames=1, scores=[0.9]) == [-1]
    assert walk(tracker, "door", 9, (2, 50), scores=[0.2]) == [-1]
    tracker.finish()
    assert len(reid.gallery) == 0


def test_boxes_with_no_pixels_keep_their_rows(tracker):
    frame, [good] = scene((1, 50))
    boxes = [[5, 5, 5, 50], good, [60, 90, 20, 10], [900, 900, 950, 990]]
    assert (tracker.update("door", frame, boxes, time=0) > 0).tolist() == [0, 1, 0, 0]
    assert tracker.update("door", frame, [], time=1).shape == (0,)


def test_an_rgb_frame_gives_what_its_bgr_one_does(tracker):
    [known] = walk(tracker, "door", 0, (1, 50))
    frame, boxes = scene((1, 50))
    assert tracker.update("yard", frame[..., ::-1], boxes, time=9, color="rgb") == [known]


@pytest.mark.filterwarnings("error")
def test_a_clock_that_repeats_or_steps_back_does_no_harm(tracker):
    for start in (50, 50.8, 10):
        assert walk(tracker, "door", start, (1, 50)) == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": float("nan")}, "time must be"),
        ({"scores": [0.5]}, "each of 2 boxes"),
        ({"scores": [0.5, 93]}, "from 0 to 1"),
        ({"track_ids": [4, 4]}, "same track ID"),
        ({"xyxy": np.zeros((3000, 4))}, "limit"),
        ({"frame": np.zeros((9, 9, 3))}, "uint8"),
        ({"xyxy": [[0.1, 0.2, 0.6, 0.9]]}, "pixels"),
        ({"camera": ""}, "camera"),
    ],
)
def test_bad_input_is_named(tracker, change, cause):
    frame, xyxy = scene((1, 50), (2, 200))
    with pytest.raises(ReidError, match=cause):
        tracker.update(**{"camera": "door", "frame": frame, "xyxy": xyxy, "time": 0} | change)


def test_a_model_with_no_calibration_tracks_and_says_that_it_names_nobody(caplog):
    with ReIdentifier(band_model().with_manifest(calibration=None)) as reid:
        reid.enroll("ana", crop(1))
        tracker = MultiCameraTracker(reid)
        first = walk(tracker, "door", 0, (1, 50), (2, 200))
        assert walk(tracker, "yard", 30, (2, 100), (1, 300)) == first[::-1] == [3, 2]
    assert "reid calibrate" in caplog.text


def test_one_thread_for_each_camera(tracker, reid):
    def watch(camera):
        people = [(person, 20 + 90 * ((person + camera) % 4)) for person in range(4)]
        return walk(tracker, str(camera), 10, *people, frames=30)

    known = watch(-1)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(watch, range(6))) == [known] * 6
    assert len(reid.gallery.people()) == 4


@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_people_seen_at_once_never_share_an_id_then_or_later(seed):
    """Three looks among five places, with track IDs that come, go and change hands."""
    rng, frames = np.random.default_rng(seed), []
    with ReIdentifier(band_model()) as reid:
        reid.enroll("ana", crop(0))
        tracker, looks = MultiCameraTracker(reid), rng.integers(3, size=(2, 5))
        shown = np.zeros((2, 5), bool)
        for at in range(120):
            looks = np.where(rng.random((2, 5)) < 0.03, rng.integers(3, size=(2, 5)), looks)
            shown ^= rng.random((2, 5)) < 0.06
            places = np.flatnonzero(shown[at % 2])
            frame, boxes = scene(*((looks[at % 2, place], 20 + 90 * place) for place in places))
            seen = tracker.observe(str(at % 2), frame, boxes, time=at / 4, track_ids=places)
            frames.append((at / 4, seen))
        history = history_of(tracker)
        people = {person.person: person.entries for person in reid.gallery.people()}
    assert all(people.values())
    for time, seen in frames:
        final = [history.person(track, time) for track in seen.tracks]
        assert set(final) - {-1} <= set(people)
        for ids in (seen.people.tolist(), final):
            known = [person for person in ids if person > 0]
            assert len(set(known)) == len(known)


@pytest.mark.parametrize("returns", [False, True])
def test_a_lookalike_who_outstays_the_window_does_not_get_the_same_id(reid, returns):
    ana, tracker = reid.enroll("ana", crop(1)), MultiCameraTracker(reid, link_window=30)
    for at in range(10):
        both = tracker.observe("door", *scene((1, 50), (1, 300)), time=at / 5, track_ids=[1, 2])
    twin = 1 - both.people.tolist().index(ana)
    for now in range(2, 140):
        tracker.update("door", *scene((1, (50, 300)[twin])), time=now, track_ids=[twin + 1])
        if returns and now > 100:
            tracker.update("yard", *scene((1, 50)), time=now, track_ids=[1])
    history = history_of(tracker)
    assert [history.person(track, 1) for track in both.tracks] == both.people.tolist()


def test_someone_enrolled_after_a_long_stay_is_named(reid):
    tracker = MultiCameraTracker(reid, link_window=30)
    for now in range(140):
        if now == 100:
            ana = reid.enroll("ana", crop(1))
        ids = tracker.update("door", *scene((1, 50)), time=now, track_ids=[1])
    assert ids.tolist() == [ana]

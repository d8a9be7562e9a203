"""What real detectors, callers and clocks do to a tracker."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker, Site, engine
from tests.reid_sdk.cameras.test_tracker import history_of
from tests.scenes import band_model, crop, scene, walk
from tests.serving.support import fingerprint_model


def final_ids(tracker, seen):
    """For each person, the final IDs of their boxes. `seen` has a time, people and tracks."""
    history, found = history_of(tracker), {}
    for time, people, tracks in seen:
        for person, track in zip(people, tracks, strict=True):
            found.setdefault(person, []).append(history.person(track, time))
    return found


def room(tracker, seed, seconds=40, camera="room"):
    """Four people cross and recross, hide each other, and are missed one time in ten."""
    rng, seen = np.random.default_rng(seed), []
    speeds, phases = rng.uniform(0.2, 0.4, 4), rng.uniform(0, 6, 4)
    for at in range(5 * seconds):
        lefts = (224 + 300 * np.sin(speeds * at / 5 + phases)).astype(int)
        people = [person for person in range(4) if 0 <= lefts[person] <= 448]
        frame, boxes = scene(*((person, lefts[person], 40 + 25 * person) for person in people))
        found = np.flatnonzero(rng.random(len(people)) > 0.1)
        boxes = boxes[found] + rng.normal(0, 0.4, (len(found), 4))
        sightings = tracker.observe(camera, frame, boxes, time=at / 5, scores=[0.9] * len(found))
        assert len(set(known := sightings.people[sightings.people > 0])) == len(known)
        seen.append((at / 5, [people[row] for row in found], sightings.tracks))
    return seen


def assert_one_id_each(found, people):
    usual = {person: np.bincount(np.add(ids, 1)).argmax() - 1 for person, ids in found.items()}
    assert len(set(usual.values()) - {-1}) == people
    for person, ids in found.items():
        assert ids.count(usual[person]) >= 0.85 * len(ids)


@pytest.mark.parametrize("live", [True, False])
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_people_who_keep_returning_to_a_room_keep_their_ids(live, seed):
    with ReIdentifier(band_model()) as reid:
        tracker = MultiCameraTracker(reid, live=live)
        assert_one_id_each(final_ids(tracker, room(tracker, seed)), 4)
        assert len(reid.gallery.people()) == 4


def test_ids_hold_as_tracklets_leave_the_window(reid, monkeypatch):
    monkeypatch.setattr(engine, "LIVE", engine.LIVE._replace(tracklets=6))
    monkeypatch.setattr(engine, "KEPT", 3)
    tracker = MultiCameraTracker(reid)
    found = final_ids(tracker, room(tracker, 1, seconds=80))
    assert_one_id_each(found, 4)
    assert {max(ids) for ids in found.values()} <= {p.person for p in reid.gallery.people()}
    assert len(tracker._engine.bank.table) <= 6 + 4 * 3


def test_on_a_street_where_nobody_returns_everyone_is_new(reid):
    tracker, seen = MultiCameraTracker(reid, live=False), []
    for at in range(400):  # each takes the path of the one before
        people = [person for person in range(30) if 0 <= 16 * (at - 12 * person) <= 448]
        frame, boxes = scene(*((100 + person, 16 * (at - 12 * person)) for person in people))
        tracks = tracker.observe("street", frame, boxes, time=at / 5, scores=[0.9] * len(boxes))
        seen.append((at / 5, people, tracks.tracks))
    assert_one_id_each(final_ids(tracker, seen), 30)


def test_one_person_alone_all_day_is_one_person(tracker):
    """A site's mean is then that person's looks, and must not be taken out."""
    rng, ids = np.random.default_rng(0), set()
    for visit in range(30):
        frame, boxes = scene((1, 50))
        frame[80:144, 50:82] = 0.65 * crop(1) + 0.35 * crop(rng.integers(100, 10**6))
        ids |= {tracker.update("door", frame, boxes, time=60 * visit + at / 5)[0] for at in (0, 1)}
    assert ids == {1}


def test_a_faint_box_that_never_moves_is_nobody_and_a_sure_one_is_someone(tracker):
    for at in range(100):
        frame, boxes = scene((1, 20 + 4 * at), (2, 50, 0), (3, 200, 170))
        ids = tracker.update("door", frame, boxes, time=at / 5, scores=[0.95, 0.6, 0.95])
    assert (ids > 0).tolist() == [True, False, True]


def test_small_still_boxes_in_an_empty_scene_are_nobody(tracker):
    frame, [person] = scene((1, 200))
    chairs = [(10, 10, 19, 30), (60, 10, 77, 73)]
    for at in range(20):
        ids = tracker.update("door", frame, [*chairs, person], time=at / 5, scores=[0.7, 0.55, 0.7])
    assert (ids > 0).tolist() == [False, False, True]


def test_a_weak_second_box_on_a_person_is_left_out(tracker):
    for at in range(10):
        frame, [box] = scene((1, 50 + 4 * at))
        boxes = [box, box - (0, 0, 0, 20)]
        seen = tracker.observe("door", frame, boxes, time=at / 5, scores=[0.9, 0.55])
    assert (seen.people.tolist(), seen.tracks.tolist()) == ([1, -1], [1, -1])


def test_a_mask_hides_a_sign_in_its_own_camera_alone(reid):
    tracker = MultiCameraTracker(reid, site=Site(masks={"door": [(40, 70, 110, 150)]}))
    assert walk(tracker, "door", 0, (1, 50), (2, 200)) == [-1, 1]
    assert walk(tracker, "yard", 0, (1, 50), (2, 200)) == [2, 1]


@pytest.mark.parametrize("columns", [4, 5, 6])
def test_no_boxes_give_an_empty_result_whatever_their_columns(tracker, reid, columns):
    frame, nobody = scene()[0], np.empty((0, columns))
    assert tracker.update("door", frame, nobody, time=0, scores=[]).shape == (0,)
    assert reid.embed_boxes(frame, nobody).shape == (0, reid.manifest.dimension)


def test_track_ids_that_are_missing_on_some_frames_swap_nobody(tracker):
    for at in range(40):
        keys = None if at % 7 in (0, 1, 4) else [1, 0]
        frame, boxes = scene((1, 50 + 2 * at), (2, 300 - 2 * at))
        ids = tracker.update("door", frame, boxes, time=at / 5, track_ids=keys)
        assert ids.tolist() == [1, 2]


def test_a_second_cameras_clock_far_ahead_harms_neither_and_is_reported(tracker, caplog):
    tracks = set()
    for at in range(45):
        for camera, person, ahead in (("door", 1, 0), ("yard", 2, 90)):
            seen = tracker.observe(camera, *scene((person, 50 + at)), time=at / 5 + ahead)
            tracks.add((camera, *seen.tracks, *seen.people))
    assert tracks == {("door", 1, 1), ("yard", 2, 2)}
    [record] = caplog.records
    assert "'yard' is 90 s ahead of that of 'door'" in record.message


def test_a_clock_that_steps_back_keeps_every_box_right_and_is_reported(tracker, caplog):
    seen = []
    for at in range(80):
        time, shown = 10 + at / 5 - 5 * (at >= 40), scene((1, 50 + at), (2, 300 - at))
        tracks = tracker.observe("door", *shown, time=time, scores=[0.9, 0.9]).tracks
        seen.append((time, [1, 2], tracks))
    assert final_ids(tracker, seen) == {1: [1] * 80, 2: [2] * 80}
    assert "stepped back by 5 s" in caplog.text


def test_cameras_that_are_shown_one_after_the_other_are_not_reported(tracker, caplog):
    for camera in ("door", "yard"):
        walk(tracker, camera, 0, (1, 50), frames=100)
    assert not caplog.records


def test_a_qaconv_model_tracks_and_names_by_its_pooled_vectors():
    with ReIdentifier(fingerprint_model(matcher=True)) as reid:
        ana, tracker = reid.enroll("ana", crop(1)), MultiCameraTracker(reid)
        first = walk(tracker, "door", 0, (1, 50), (2, 200))
        assert walk(tracker, "yard", 30, (2, 100), (1, 300)) == first[::-1]
        assert first[0] == ana != first[1]
        assert reid.gallery.feature_map(reid.gallery.entries()[-1].entry).any()


def test_someone_who_runs_a_boxs_width_each_frame_is_one_person(tracker):
    for at in range(12):
        ids = tracker.update("door", *scene((1, 10 + 32 * at)), time=at / 5, scores=[0.9])
    assert ids.tolist() == [1]


def test_frames_that_all_have_one_time_still_get_ids(tracker):
    ids = [tracker.update("door", *scene((1, 50)), time=7, scores=[0.9]) for _ in range(40)]
    assert ids[-1].tolist() == [1]


def test_a_frame_every_four_seconds_finds_someone_who_is_slow_and_not_quite_sure(tracker):
    for at in range(6):
        ids = tracker.update("door", *scene((1, 50 + 2 * at)), time=4 * at, scores=[0.7])
    assert ids.tolist() == [1]


@pytest.mark.parametrize("ahead", [7200, 1.8e9])
def test_a_clock_in_another_zone_or_epoch_does_not_make_a_camera_forget(tracker, reid, ahead):
    ids = set()
    for at in range(100):
        shown = scene(*[(1, 50)] * (at % 20 < 12))
        ids.update(tracker.update("door", *shown, time=at / 5).tolist())
        tracker.update("yard", *scene((2, 50)), time=ahead + at / 5)
    assert ids == {1}
    assert len(reid.gallery.people()) == 2


def test_a_long_stay_does_not_push_an_earlier_camera_out_of_the_gallery(reid):
    with MultiCameraTracker(reid, most_vectors=3) as tracker:
        walk(tracker, "door", 0, (1, 50))
        for now in range(5, 80):
            tracker.update("desk", *scene((1, 50)), time=now)
    assert reid.gallery.cameras() == {"desk": 2, "door": 1}


def test_a_long_stay_is_not_a_fresh_chance_of_a_false_name_for_each_track(reid, monkeypatch):
    reid.enroll("ana", crop(9))
    tracker, asked, real = MultiCameraTracker(reid), [], reid.gallery.identify
    monkeypatch.setattr(reid.gallery, "identify", lambda *a, **k: asked.append(1) or real(*a, **k))
    for at in range(240):
        tracker.update("desk", *scene((1, 50)), time=at / 2)
    assert 4 <= len(asked) <= 12


def test_a_crop_with_no_embedding_stops_nothing(tracker, reid, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reid.embedder, "run", lambda crops: [np.zeros((len(crops), 48), "f")])
        walk(tracker, "door", 0, (1, 50))
    assert walk(tracker, "yard", 9, (2, 50))[0] > 0


def test_half_a_frame_a_second_is_enough_to_follow_someone_slow(tracker):
    for at in range(6):
        seen = tracker.observe("door", *scene((1, 50 + 6 * at)), time=2 * at, scores=[0.9])
    assert (seen.tracks.tolist(), seen.people.tolist()) == ([1], [1])

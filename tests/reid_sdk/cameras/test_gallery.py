"""What the tracker leaves in its gallery, and how it follows what others do there."""

import time
from datetime import UTC, datetime

import pytest

from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.cameras import History, MultiCameraTracker
from tests.scenes import NOBODY, band_model, crop, scene, walk

HOUR, DAY = 3600, 86400


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip(seconds):
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + seconds)

    return skip


def visit(path, start, person=1):
    """One run of a program that is killed, and so never calls `finish`."""
    with ReIdentifier(band_model(), gallery=path) as reid:
        return walk(MultiCameraTracker(reid), "door", start, (person, 50))


@pytest.mark.parametrize("clock", [time.time, lambda: 0], ids=["unix", "stopwatch"])
def test_a_person_returns_after_five_minutes_and_a_restart(tmp_path, skip_ahead, clock):
    path = tmp_path / "g.db"
    now = lambda: clock() and time.time()  # noqa: E731
    first = visit(path, now())
    skip_ahead(300)
    assert visit(path, now()) == first != visit(path, now() + 5, person=2)
    skip_ahead(HOUR + 60)
    assert visit(path, now()) != first


def test_the_link_window_is_an_hour_from_when_they_were_last_seen(tracker):
    ids = [walk(tracker, "door", start, (1, 50)) for start in (0, 3500, 7000, 7000 + HOUR + 9)]
    assert ids[0] == ids[1] == ids[2] != ids[3]


@pytest.mark.parametrize("in_view", [False, True])
def test_someone_erased_by_another_process_gets_a_new_id(tmp_path, in_view):
    with ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid:
        tracker = MultiCameraTracker(reid)
        erased, other = walk(tracker, "door", 0, (1, 50), (2, 200))
        with Gallery(tmp_path / "g.db") as gallery:
            gallery.forget(erased)
        ids = walk(tracker, "door", 1 if in_view else 100, (1, 60), (2, 210))
        assert ids[0] not in (erased, other, -1)
        assert ids[1] == other
        assert [event.person for event in tracker.events() if event.kind == "erased"] == [erased]


def test_an_erasure_in_the_middle_of_an_update_is_obeyed(tracker, reid, monkeypatch):
    [erased] = walk(tracker, "door", 0, (1, 50))
    real, pending = reid.embedder.batches, [erased]

    def erasing(crops):
        while pending:
            reid.forget(pending.pop())
        return real(crops)

    monkeypatch.setattr(reid.embedder, "batches", erasing)
    [new] = walk(tracker, "yard", 100, (1, 50))
    tracker.finish()
    assert [person.person for person in reid.gallery.people()] == [new] != [erased]


def test_renaming_and_merging_in_the_gallery_reach_the_tracker(tracker, reid):
    one, two = walk(tracker, "door", 0, (1, 50), (2, 200))
    bo = reid.enroll("bo", crop(9))
    reid.gallery.rename(one, "ana")
    reid.gallery.merge(two, "bo")
    seen = tracker.observe("door", *scene((1, 60), (2, 210)), time=1)
    assert (seen.people.tolist(), seen.names) == ([one, bo], ["ana", "bo"])


def test_two_trackers_on_one_gallery_share_their_people(tmp_path):
    with (
        ReIdentifier(band_model(), gallery=tmp_path / "g.db") as one,
        ReIdentifier(gallery=tmp_path / "g.db") as other,
    ):
        door, yard, now = MultiCameraTracker(one), MultiCameraTracker(other), time.time()
        [first] = walk(yard, "yard", now, (1, 50))
        [second] = walk(door, "door", now + 20, (2, 50))
        assert walk(yard, "yard", now + 40, (2, 50)) == [second]
        assert walk(door, "door", now + 60, (1, 50)) == [first]


def test_an_entry_may_go_while_another_tracker_loads_it(reid, monkeypatch):
    kept, _ = walk(MultiCameraTracker(reid), "yard", 0, (1, 50), (2, 200))
    real = reid.gallery.held_vectors

    def replaced_meanwhile(entries):
        reid.gallery.remove([one.entry for one in reid.gallery.entries() if one.person != kept])
        return real(entries)

    monkeypatch.setattr(reid.gallery, "held_vectors", replaced_meanwhile)
    assert walk(MultiCameraTracker(reid), "door", 20, (1, 50)) == [kept]


def test_a_tracker_learns_of_someone_stored_just_before_its_own_first_entry(reid, monkeypatch):
    door, yard, elsewhere = MultiCameraTracker(reid), MultiCameraTracker(reid), []
    real = reid.embedder.batches

    def meanwhile(crops):
        monkeypatch.setattr(reid.embedder, "batches", real)
        elsewhere.extend(walk(yard, "yard", 0, (1, 50)))
        return real(crops)

    monkeypatch.setattr(reid.embedder, "batches", meanwhile)
    walk(door, "door", 0, (2, 50))
    assert walk(door, "door", 20, (1, 50)) == elsewhere


@pytest.mark.parametrize("by_wall", [False, True])
def test_after_a_day_only_enrolled_indexed_and_named_people_stay(reid, skip_ahead, by_wall):
    reid.enroll("ana", crop(1))
    reid.gallery.add(None, reid.embed(crop(7)))
    tracker = MultiCameraTracker(reid)
    named = walk(tracker, "door", 0, (1, 50), (2, 150), (3, 250))[2]
    reid.gallery.rename(named, "cy")
    for hour in range(1, 27):
        skip_ahead(HOUR * by_wall)
        tracker.update("door", scene()[0], NOBODY, time=hour if by_wall else hour * HOUR)
        if hour == 23:
            assert len(reid.gallery) == 5
    kept = [(entry.kind, entry.name) for entry in reid.gallery.entries()]
    assert kept == [("enrolled", "ana"), ("indexed", None), ("tracked", "cy")]
    assert [person.name for person in reid.gallery.people()] == ["ana", "cy"]


def test_a_fast_clock_expires_no_other_trackers_people(reid):
    walk(MultiCameraTracker(reid), "door", 0, (1, 50))
    replay = MultiCameraTracker(reid)
    for day in range(4):
        walk(replay, "door", day * DAY, (10 + day, 50))
    assert reid.gallery.person(1).entries == 1


def test_a_person_keeps_a_bounded_number_of_vectors_and_no_picture(reid):
    with MultiCameraTracker(reid, most_vectors=3) as tracker:
        ids = {walk(tracker, "door", 100 * visit, (1, 50))[0] for visit in range(8)}
    assert len(ids) == 1
    assert [reid.gallery.thumbnail(entry.entry) for entry in reid.gallery.entries()] == [None] * 3


def test_a_real_time_and_a_picture_are_kept_when_given(reid):
    when = datetime(2026, 5, 1, 12, tzinfo=UTC)
    MultiCameraTracker(reid, keep_pictures=True).update("door", *scene((1, 50)), time=when)
    [entry] = reid.gallery.entries(Filter(kinds=["tracked"]))
    assert (entry.camera, entry.time, entry.offset) == ("door", when, None)
    assert reid.gallery.thumbnail(entry.entry).startswith(b"\xff\xd8")


def test_days_of_visitors_leave_no_more_than_one_does(tracker, reid):
    sizes = []
    for hour in range(96):
        walk(tracker, "door", hour * HOUR, (hour, 50), frames=2, track_ids=[hour])
        held = tracker._engine.bank.identities, tracker._writer.stored, reid.gallery
        sizes.append([len(one) for one in held])
    assert sizes[47] == sizes[95]
    assert sizes[95][2] <= 26


def test_restart_names_erasure_and_expiry_on_postgres(postgres):
    location = postgres.new_database()
    [first] = visit(location, 0)
    with ReIdentifier(gallery=location) as reid, MultiCameraTracker(reid) as tracker:
        ana = reid.enroll("ana", crop(2))
        assert walk(tracker, "yard", 9, (1, 50), (2, 200)) == [first, ana]
        reid.forget(first)
        assert walk(tracker, "yard", 99, (1, 50))[0] > ana
        for day in (1, 2, 3):
            tracker.update("yard", scene()[0], NOBODY, time=day * DAY)
        assert [entry.kind for entry in reid.gallery.entries()] == ["enrolled"]


@pytest.mark.parametrize(
    ("keep", "starts"), [(DAY, (0, 3000, 3300, 3900, 2 * DAY)), (10, (0, 5, 20, 40, 55))]
)
def test_expiry_takes_no_id_from_past_boxes(reid, keep, starts):
    with MultiCameraTracker(reid, keep=keep) as tracker:
        ids = [walk(tracker, "door", start, (at, 50))[0] for at, start in enumerate(starts)]
    assert ids[0] not in [person.person for person in reid.gallery.people()]
    assert [event.kind for event in tracker.events()] == ["new"] * 5


def test_any_tracker_expires_each_entry_by_its_own_period(reid, skip_ahead):
    for person, (camera, keep) in enumerate({"door": DAY, "yard": 30 * DAY}.items()):
        with MultiCameraTracker(reid, keep=keep) as earlier:
            walk(earlier, camera, 0, (person, 50))
    skip_ahead(2 * DAY)
    MultiCameraTracker(reid).update("hall", *scene(), time=0)
    assert reid.gallery.cameras() == {"yard": 1}


@pytest.mark.parametrize("rival", ["tracked", "enrolled"])
def test_a_renamed_person_outlasts_a_better_match(tracker, reid, rival):
    if rival == "tracked":
        walk(tracker, "door", 0, (1, 50))
    else:
        reid.enroll("bo", crop(1))
    frame, boxes = scene((9, 0))
    for at in range(4):
        half = boxes - (20, 0, 20, 0)
        [early] = tracker.update("yard", frame, half, time=20 + at / 5, track_ids=[1]).tolist()
    reid.gallery.rename(early, "ana")
    assert walk(tracker, "yard", 20.8, (1, 4), track_ids=[1]) == [early]
    tracker.finish()
    assert reid.gallery.person("ana").person == early


@pytest.mark.parametrize("later", [2 * HOUR, 3 * DAY])
def test_changes_to_named_people_are_reported_after_the_link_window(tracker, reid, later):
    ana, bo, cy, di, ed = (reid.enroll(name, crop(at)) for at, name in enumerate("abcde"))
    people = [(at, 20 + 100 * at) for at in range(4)]
    assert walk(tracker, "door", 0, *people) == [ana, bo, cy, di]
    for now in (100, later / 2, later):
        tracker.update("door", *scene(), time=now)
    reid.forget(ana)
    reid.gallery.rename(bo, "bob")
    reid.gallery.merge(cy, ed)
    tracker.finish()
    reid.enroll("f", crop(9))  # another write must not repeat the events
    tracker.finish()
    history, events = History(), tracker.events()
    for event in events:
        history.add(event)
    assert [event.kind for event in events[4:]] == ["erased", "named", "merged"]
    assert [history.person(track, 0) for track in (1, 2, 3, 4)] == [-1, bo, ed, di]
    assert [history.name(person) for person in (ana, bo, ed, di)] == [None, "bob", "e", "d"]

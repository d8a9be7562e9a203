import csv
import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk import Gallery, ReidError
from reid_sdk.gallery import NewEntry
from reid_sdk.gallery.checks import time_in
from reid_sdk.visits import Move, count_visits
from tests.serving.support import fingerprint_model, running
from tests.support import run_reid

MODEL = fingerprint_model()
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC).timestamp()


def seen(camera, first, last, start=NOON):
    offset, time = (first + last) / 2, start and start + (first + last) / 2
    place = camera, time, f"/{camera}.mp4", offset
    return NewEntry(np.ones(96), None, "indexed", *place, first=first, last=last)


@pytest.fixture
def gallery():
    with Gallery(None, MODEL) as gallery:
        yield gallery


def test_seconds_and_minutes_equal_a_count_of_each_second(gallery):
    stay = st.tuples(st.sampled_from("abc"), st.integers(0, 200), st.integers(1, 90))

    @given(st.lists(st.lists(stay, min_size=1, max_size=4), min_size=1, max_size=4))
    def check(people):
        gallery.remove([entry.entry for entry in gallery.entries()])
        gallery.write_people([[seen(c, at, at + n) for c, at, n in own] for own in people])
        found = count_visits(gallery, NOON + 30.5, NOON + 230.5)
        halves = [{s for _, at, n in own for s in range(2 * at, 2 * (at + n))} for own in people]
        halves = [inside for own in halves if (inside := own & {*range(61, 461)})]
        assert sorted(2 * one.seconds for one in found.people) == sorted(map(len, halves))
        minutes = [minute for own in halves for minute in {half // 120 for half in own}]
        counted = {
            (i.start.timestamp() - NOON) // 60: i.people for i in found.intervals if i.people
        }
        assert counted == {minute: minutes.count(minute) for minute in minutes}

    check()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_moves_and_returns_over_http(store, request):
    location = request.getfixturevalue("postgres").new_database() if store == "postgres" else None
    with running(MODEL, location) as server:
        glimpsed = [seen("door", 0, 30), seen("till", 5, 10), seen("hall", 25, 60)]
        back = [seen("door", 5, 10), seen("hall", 20, 30), seen("door", 7200, 7210)]
        server.reid.gallery.write_people([glimpsed, back])
        found = server.client.visits(zone="Asia/Kolkata", every="hour")
        assert found == count_visits(server.reid.gallery, zone="Asia/Kolkata", every="hour")
        assert found.moves == [Move("door", "hall", 2, 2)]
        assert [(p.seconds, p.visits, p.cameras) for p in found.people] == [
            (60, 1, ["door", "till", "hall"]),
            (25, 2, ["door", "hall"]),
        ]
        hours = [(f"{one.start:%H:%M}", one.people) for one in found.intervals]
        assert hours == [("17:00", 2), ("18:00", 0), ("19:00", 1)]
        assert server.client.visits(NOON + 3600, cameras="door").median_seconds == 10
        assert server.client.visits(min_seconds=26).moves == [Move("door", "hall", 1, 1)]
        assert "no camera named 'dor'" in server.client.visits(cameras=["dor"]).notes[0]


def test_an_appearance_that_a_save_splits_is_no_move(gallery):
    stayed = [seen("door", 0, 13.2), seen("yard", 0.1, 29.6), seen("door", 13.4, 29.8)]
    left = [seen("hall", 0, 10), seen("till", 5, 20), seen("hall", 18, 30)]
    gallery.write_people([stayed, left])
    assert count_visits(gallery).moves == [Move("hall", "till", 1, 1), Move("till", "hall", 1, 1)]


def test_days_follow_the_zones_calendar_when_its_clocks_change(gallery):
    times = ["2026-10-24T23:30", "2026-10-25T00:30", "2026-10-25T23:30", "2026-10-26"]
    starts = [time_in(text, "Europe/Paris").timestamp() for text in times]
    gallery.write_people([[seen("door", 0, 5, start)] for start in starts])
    found = count_visits(gallery, zone="Europe/Paris", every="day")
    assert [(one.start.day, one.people) for one in found.intervals] == [(24, 1), (25, 2), (26, 1)]
    for text, zone, cause in [
        ("2026-10-25T02:30", "Europe/Paris", "the clocks changed"),
        ("2026-10-25", None, "name a zone"),
        ("2026-13-25", "UTC", "is no date"),
        ("2026-10-25", "Paris", "no time zone 'Paris'"),
    ]:
        with pytest.raises(ReidError, match=cause):
            time_in(text, zone)


def test_what_cannot_be_counted_is_said(gallery):
    assert "no appearances from video" in count_visits(gallery).notes[0]
    gallery.new_people([NewEntry(np.ones(96), kind="tracked", time=NOON)])
    with pytest.raises(ReidError, match=r"were tracked.*reid index"):
        count_visits(gallery)
    gallery.write_people([[seen("a", 0, 10, None), seen("a", 5, 12, None), seen("b", 0, 10, None)]])
    gallery.write([seen("a", 0, 1)])
    found = count_visits(gallery)
    assert [(one.first, one.seconds) for one in found.people] == [(None, 22)]
    assert [note.split()[0] for note in found.notes] == ["Tracked", "Appearances", "Some"]
    assert "left out" in count_visits(gallery, NOON).notes[-1]
    with pytest.raises(ReidError, match="ends before it starts"):
        count_visits(gallery, NOON, NOON - 1)


def test_the_command_writes_json_a_plot_and_csv_whose_text_stays_text(tmp_path):
    with Gallery(path := tmp_path / "g.db", MODEL) as gallery:
        gallery.write_people([[seen("007", 0, 10)], [seen("$x^", 86400, 86410)]])
        gallery.rename(1, '=1+1;"Łu"')
    period = "--since", "2026-05-01", "--until", "2026-05-02", "--zone", "Europe/Paris"
    outputs = "--csv", tmp_path / "v.csv", "--plot", tmp_path / "v.png", "--json"
    [one] = json.loads(run_reid("visits", "--gallery", path, *period, *outputs).stdout)["people"]
    assert one == {
        "person": 1,
        "name": '=1+1;"Łu"',
        "first": "2026-05-01T14:00:00+02:00",
        "last": "2026-05-01T14:00:10+02:00",
        "seconds": 10,
        "cameras": ["007"],
        "visits": 1,
    }
    [row] = csv.DictReader((tmp_path / "v.csv").read_text("utf-8-sig").splitlines())
    assert (row["name"], row["cameras"]) == ('\'=1+1;"Łu"', "'007")
    assert (row["first"], row["zone"]) == ("2026-05-01 14:00:00", "Europe/Paris")
    assert (tmp_path / "v.png").read_bytes().startswith(b"\x89PNG")


def test_no_interval_begins_where_the_period_ends(gallery):
    gallery.write_people([[seen("door", 3000, 4000)]])
    found = count_visits(gallery, NOON, NOON + 3600, every="hour")
    assert [(one.start.hour, one.people) for one in found.intervals] == [(12, 1)]

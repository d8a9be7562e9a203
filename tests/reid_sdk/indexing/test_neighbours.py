import pytest

from reid_sdk import ReIdentifier
from reid_sdk.cameras.tracklets import Tracklet
from reid_sdk.gallery import Source
from reid_sdk.gallery.records import Group
from reid_sdk.indexing import neighbours
from reid_sdk.indexing.appearances import _runs
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.video.recordings import Recording
from tests.reid_sdk.cameras.test_evidence import walker
from tests.scenes import band_model, film

NOON = 1777636800


@pytest.fixture
def reid():
    with ReIdentifier(band_model()) as reid:
        yield reid


@pytest.fixture
def index(reid, tmp_path):
    def index(name, start, *visits):
        path = film(tmp_path / f"{name}.mp4", max(visit[2] for visit in visits), *visits)
        recording = Recording(path, "door", start, detections=path.with_suffix(".det"))
        index_recording(reid, recording, IndexOptions())
        return [entry.person for entry in reid.gallery.entries()]

    return index


def split_as_indexing_might(gallery, entry):
    gallery.regroup([Group(None, [], [entry])], Group(None, [], []), Source("/other", 0, 0))


@pytest.mark.parametrize("starts", [(NOON, NOON + 60), (None, None)])
def test_a_person_who_was_split_is_joined_when_more_is_indexed(reid, index, starts):
    assert index("a", starts[0], (1, 0, 3, 20), (1, 7, 8, 20)) == [1, 1]
    split_as_indexing_might(reid.gallery, 2)
    assert len(reid.gallery.people()) == 2
    assert index("b", starts[1], (1, 0, 5, 20)) == [1, 1, 1]
    assert len(reid.gallery.people()) == 1


def test_appearances_of_long_ago_keep_their_people(reid, index):
    index("a", NOON, (1, 0, 3, 20), (1, 7, 8, 20))
    split_as_indexing_might(reid.gallery, 2)
    assert index("b", NOON + 2 * neighbours.JOURNEY, (1, 0, 2, 20))[:2] == [1, 2]


def test_what_a_user_has_split_stays_split(reid, index):
    index("a", NOON, (1, 0, 3, 20), (1, 7, 8, 20))
    other = reid.gallery.assign([2], None, new=True)
    assert index("b", NOON + 60, (1, 0, 2, 20))[:2] == [1, other]


def test_a_name_does_not_spread_to_a_double_who_was_seen_beside_it(reid, index):
    assert index("a", NOON, (1, 0, 3, 20), (1, 0, 3, 120)) == [1, 2]
    reid.gallery.rename(1, "ana")
    assert index("b", NOON + 60, (1, 0, 2, 20))[:2] == [1, 2]


def test_two_files_of_the_same_moment_show_the_same_people(index):
    index("a", NOON, (1, 0, 3, 20), (2, 0, 3, 120))
    assert index("b", NOON + 1, (1, 0, 3, 20), (2, 0, 3, 120)) == [1, 2, 1, 2]


def test_nor_does_it_after_many_later_appearances(reid, index, monkeypatch):
    monkeypatch.setattr(neighbours, "NEAREST", 1)
    assert index("a", NOON, (1, 0, 3, 21), (1, 0, 3, 123)) == [1, 2]
    later = index("b", NOON + 60, (1, 0, 2, 20), (1, 6, 8, 20))
    reid.gallery.rename(later[-1], "ana")
    first, second = index("c", NOON + 200, (1, 0, 2, 20), (1, 6, 8, 20))[:2]
    assert first != second


def test_someone_who_is_forgotten_meanwhile_does_not_stop_it(reid, index, monkeypatch):
    index("a", NOON, (1, 0, 3, 20))
    reid.gallery.rename(1, "ana")
    monkeypatch.setattr(reid.gallery, "tracklets", lambda _: reid.forget("ana") and {})
    assert index("b", NOON + 60, (1, 0, 2, 20)) == [2]


def test_an_appearance_ends_where_someone_walks_out_and_someone_walks_in():
    out, back = walker(0, 0, 2, 760, 100), walker(2, 2.5, 4, 960, -100)
    glimpse = Tracklet(1, "a", 0, 2.2, 2.2, frame_size=out.frame_size)
    glimpse.extend(2.2, [970, 200, 1000, 300])
    assert _runs([out, glimpse, back]) == [[out, glimpse], [back]]
    turning = [walker(0, 0, 2, 360, 100), walker(1, 2.5, 4, 560, -100)]
    assert _runs(turning) == [turning]

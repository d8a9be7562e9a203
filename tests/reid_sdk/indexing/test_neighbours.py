import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.cameras import engine
from reid_sdk.cameras.tracklets import Identity, Tracklet
from reid_sdk.gallery import Entry, NewEntry, Source, reads
from reid_sdk.gallery.records import Group
from reid_sdk.indexing import neighbours
from reid_sdk.indexing.appearances import Stretch, _runs
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.indexing.votes import moves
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
    gallery.indexer.regroup([Group(None, [], [entry])], Group(None, [], []), Source("/other", 0, 0))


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
    monkeypatch.setattr(reid.gallery.indexer, "tracklets", lambda _: reid.forget("ana") and {})
    assert index("b", NOON + 60, (1, 0, 2, 20)) == [2]


def test_an_appearance_ends_where_someone_walks_out_and_someone_walks_in():
    out, back = walker(0, 0, 2, 760, 100), walker(2, 2.5, 4, 960, -100)
    glimpse = Tracklet(1, "a", 0, 2.2, 2.2, frame_size=out.frame_size)
    glimpse.extend(2.2, [970, 200, 1000, 300])
    assert _runs([out, glimpse, back]) == [[out, glimpse], [back]]
    turning = [walker(0, 0, 2, 360, 100), walker(1, 2.5, 4, 560, -100)]
    assert _runs(turning) == [turning]


@pytest.mark.parametrize(
    "edit",
    [
        lambda gallery: gallery.merge(1, 2),
        lambda gallery: gallery.merge(2, 1),
        lambda gallery: gallery.assign([1], "ana", new=True),
        lambda gallery: gallery.assign([1], 2),
        lambda gallery: gallery.rename(1, "ana"),
    ],
)
def test_new_appearances_follow_an_edit_made_while_they_are_linked(reid, index, monkeypatch, edit):
    assert index("a", NOON, (1, 0, 3, 20), (2, 7, 9, 20)) == [1, 2]
    groups, edits = Stretch.groups, [edit]

    def edited_first(stretch):
        if edits:
            edits.pop()(reid.gallery)
        return groups(stretch)

    monkeypatch.setattr(Stretch, "groups", edited_first)
    first, second, again, stranger = index("b", NOON + 60, (1, 0, 2, 20), (3, 1, 3, 120))
    assert again == first
    assert stranger not in (first, second)


@pytest.mark.parametrize("start", [NOON, None])
def test_a_save_reads_no_more_of_a_regular_with_a_longer_history(reid, index, monkeypatch, start):
    index("a", start, (1, 0, 3, 20))
    [vector], record, read = reid.gallery.vectors([1]), reads.record, []
    monkeypatch.setattr(reads, "record", lambda *a, **k: read.append(1) or record(*a, **k))
    old = {"kind": "indexed", "source": "/old", "offset": 0, "first": 0, "last": 1, "time": 1e9}
    reid.gallery.write([NewEntry(vector, 1, **old)] * 2000)
    people = index("b", start, (1, 0, 2, 20))
    assert people[-1] == 1
    assert len(read) - len(people) < 300


def test_a_stretch_that_is_full_still_revises_its_neighbours(reid, index, monkeypatch):
    index("a", NOON, (1, 0, 3, 20), (1, 7, 8, 20))
    split_as_indexing_might(reid.gallery, 2)
    monkeypatch.setattr(engine, "HINDSIGHT", engine.HINDSIGHT._replace(tracklets=6))
    link, bases = Stretch.link, []
    monkeypatch.setattr(Stretch, "link", lambda one: bases.append(link(one)) or bases[-1])
    people = index("b", NOON + 60, *((1, 2 * at, 2 * at + 1, 20 + at % 2 * 99) for at in range(8)))
    assert len(bases) > 1
    assert len(bases[0].revised) == 2
    assert set(people) == {1}


def voted(entry, person, *tracklets, frozen=False):
    """An appearance, from each tracklet's start, end and present person."""
    return Entry(entry, person, None, "indexed", None, None, "/a", 0, None, None), [
        Tracklet(0, "a", 0, a, b, seconds=b - a, identity=Identity(0, person=who), frozen=frozen)
        for a, b, who in tracklets
    ]


@pytest.mark.parametrize("frozen", [False, True])
def test_a_vote_does_not_join_two_who_were_seen_at_once(frozen):
    mixed = voted(1, 7, (0, 10, 8), (10, 16, 7))
    assert moves(dict([mixed, voted(2, 8, (11, 16, 8), frozen=frozen)])) == {}
    assert moves(dict([mixed, voted(2, 8, (17, 20, 8), frozen=frozen)])) == {mixed[0]: 8}


def test_a_brief_appearance_that_cannot_join_its_person_is_nobodys():
    piece = voted(1, 7, (11, 13, 8))
    assert moves(dict([piece, voted(2, 8, (0, 10, 8), (10, 16, 9))])) == {piece[0]: None}


def test_it_joins_an_appearance_that_lies_in_the_gap_of_another():
    piece = voted(1, 7, (5.2, 7.8, 8))
    assert moves(dict([piece, voted(2, 8, (0, 5, 8), (8, 12, 8))])) == {piece[0]: 8}


@pytest.mark.parametrize("seed", range(20))
def test_no_votes_leave_anyone_beside_themselves(seed):
    rng = np.random.default_rng(seed)
    loaded = dict(
        voted(4 * at + who, who, *((10 * at + t, 10 * at + t + 3, int(new)) for t, new in votes))
        for at in range(3)
        for who in range(1, 5)
        for votes in [zip((0, 4), rng.integers(1, 5, 2), strict=True)]
    )
    moved = moves(loaded)
    assert len({(own[0].start, moved.get(e, e.person)) for e, own in loaded.items()}) == 12

import numpy as np
import pytest

from reid_sdk import Gallery
from reid_sdk.gallery import NewEntry, Source
from reid_sdk.gallery.records import Group
from reid_sdk.gallery.revisions import Basis, OutdatedError

NOBODY, FILM = Group(None, [], []), Source("/a.mp4", 1, 1, position=5)


def appearance():
    return NewEntry(np.ones(256), kind="indexed", path=np.ones((1, 5)), tracklets=b"packed")


@pytest.fixture
def indexed(gallery):
    """Entries 1 and 2 are person 1's, 3 is person 2's, 4 is person 3's and 5 is nobody's."""
    people = [Group(None, [appearance() for _ in range(count)], []) for count in (2, 1, 1)]
    assert gallery.indexer.regroup(people, Group(None, [appearance()], []), FILM) == 5
    return gallery


def owners(gallery):
    return [entry.person for entry in gallery.entries()]


def test_indexing_moves_appearances_and_leaves_no_empty_person(indexed):
    people = [Group(1, [], [3, 5]), Group(None, [], [99])]
    assert indexed.indexer.regroup(people, Group(None, [], [4]), FILM) == 0
    assert owners(indexed) == [1, 1, 1, None, 1]
    assert [one.person for one in indexed.people()] == [1]


@pytest.mark.parametrize(
    ("edit", "revisable"),
    [
        (lambda gallery: gallery.rename(1, "ana"), {3, 4, 5}),
        (lambda gallery: gallery.enroll(1, [NewEntry(np.ones(256))]), {3, 4, 5}),
        (lambda gallery: gallery.merge(2, 1), {4, 5}),
        (lambda gallery: gallery.assign([1], 2), {4, 5}),
        (lambda gallery: gallery.assign([1], None), {3, 4, 5}),
        (lambda gallery: gallery.assign([5], None, new=True), {1, 2, 3, 4}),
    ],
)
def test_a_users_edit_stands_even_against_a_decision_made_before_it(indexed, edit, revisable):
    edit(indexed)
    before = dict(enumerate(owners(indexed), 1))
    assert indexed.indexer.tracklets(before) == dict.fromkeys(revisable, b"packed")
    indexed.indexer.regroup([Group(3, [], before)], NOBODY, FILM)
    assert owners(indexed) == [3 if at in revisable else was for at, was in before.items()]


def test_a_backup_can_still_be_revised(indexed, new_location):
    indexed.backup(target := new_location())
    with Gallery(target) as copy:
        assert copy.indexer.tracklets([1, 5]) == {1: b"packed", 5: b"packed"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda gallery: gallery.rename(1, "ana"),
        lambda gallery: gallery.merge(3, 1),
        lambda gallery: gallery.merge(2, 3),
        lambda gallery: gallery.erase([3]),
    ],
)
def test_a_decision_is_refused_if_what_it_rests_on_has_been_edited(indexed, edit):
    basis = Basis([indexed.entry(1)], [indexed.entry(3)])
    assert indexed.indexer.regroup([Group(1, [appearance()], [])], NOBODY, FILM, basis) == 1
    edit(indexed)
    before = owners(indexed)
    with pytest.raises(OutdatedError):
        indexed.indexer.regroup([Group(1, [appearance()], [5])], NOBODY, FILM, basis)
    assert owners(indexed) == before


def test_appearances_are_read_by_their_person_or_their_place(indexed):
    assert [one.entry for one in indexed.indexer.latest_appearances([1, 3], 1)] == [2, 4]
    spans = [{"offset": at, "first": at, "last": at + 2} for at in (0, 3, 6, 9)]
    ids = indexed.write([NewEntry(np.ones(256), kind="indexed", source="/b", **s) for s in spans])
    assert {one.entry for one in indexed.indexer.appearances_in("/b", 4, 6)} == {*ids[1:3]}

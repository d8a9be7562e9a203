import pytest

from reid_sdk import Gallery
from reid_sdk.matching.nearest import unit
from tests.support import unit_vectors

LOOKS, BIASES = unit_vectors(60), 0.8 * unit_vectors(2, seed=1)


def seen(camera, people, seed):
    return unit(0.7 * LOOKS[people] + BIASES[camera] + 0.6 * unit_vectors(len(people), seed=seed))


@pytest.fixture
def gallery():
    """The door has seen people 0-29, and the hall people 30-59."""
    with Gallery() as gallery:
        gallery.add(map(str, range(30)), seen(0, range(30), 2), cameras="door")
        gallery.add(map(str, range(30, 60)), seen(1, range(30, 60), 3), cameras="hall")
        yield gallery


def test_normalising_finds_people_across_cameras(gallery):
    def right(**options):
        found = gallery.search(seen(0, range(30, 60), 4), k=1, **options)
        return sum(matches[0].name == str(person) for person, matches in enumerate(found, 30))

    assert right() < 5
    assert right(camera="door") > 25


@pytest.mark.parametrize("names", [["ana", "bo"] * 100, None])
def test_a_camera_that_is_new_or_has_seen_two_people_ranks_by_cosine(gallery, names):
    gallery.add(names, seen(0, [0, 1] * 100, 5), cameras="yard")
    queries = seen(0, range(5), 6)
    plain, *named = (
        [(m.entry, m.score) for row in gallery.search(queries, camera=camera) for m in row]
        for camera in (None, "yard", "new")
    )
    assert named == [plain, plain]


@pytest.mark.parametrize("rerank", [False, True])
def test_a_lone_query_gets_the_answer_that_it_gets_in_a_batch(gallery, rerank):
    queries = seen(0, range(25, 35), 4)
    alone = [gallery.search(query, camera="door", rerank=rerank)[0] for query in queries]
    assert gallery.search(queries, camera="door", rerank=rerank) == alone


def test_forgetting_takes_a_person_out_of_the_statistics(gallery):
    query = seen(0, [40], 4)
    before = gallery.search(query, camera="door")
    gallery.add("ana", unit_vectors(1, seed=7), cameras="door")
    assert gallery.search(query, camera="door") != before
    gallery.forget("ana")
    assert gallery.search(query, camera="door") == before

import numpy as np
import pytest

from reid_sdk.datasets import Sample
from reid_sdk.matching.nearest import unit
from tests.support import unit_vectors
from training.methods.mcrn.clusters import OUTLIER, Clustering
from training.methods.mcrn.links import follow_tracks, link_cameras, numbered


def site(people, cameras, shots, seed=0, view=0.7):
    """Each person looks a little different on each camera."""
    person, camera, _ = np.indices((people, cameras, shots)).reshape(3, -1)
    vectors = (
        unit_vectors(people, seed=seed)[person]
        + view * unit_vectors(people * cameras, seed=seed + 100)[person * cameras + camera]
        + 0.2 * unit_vectors(len(person), seed=seed + 200)
    )
    return unit(vectors), person, camera


def together(groups):
    return groups[:, None] == groups


@pytest.mark.parametrize("seed", range(3))
def test_a_persons_groups_on_each_camera_become_one(seed):
    vectors, person, camera = site(40, 4, 3, seed)
    linked = link_cameras(vectors, person * 4 + camera, camera)
    assert (together(linked) == together(person)).all()


def test_groups_that_share_a_camera_stay_apart():
    vectors, person, camera = site(40, 2, 3)
    groups = person * 2 + camera
    assert (together(link_cameras(vectors, groups, 0 * camera)) == together(groups)).all()


def test_people_seen_on_one_camera_each_are_seldom_linked():
    cameras = np.arange(60) % 2
    assert len(set(link_cameras(unit_vectors(60), np.arange(60), cameras))) > 50


def test_a_track_goes_whole_to_the_group_that_holds_most_of_it():
    tracks = numbered(["a", "a", "a", None, None, "b", "b"], None)
    groups = numbered([5, 5, 7, 7, OUTLIER, OUTLIER, OUTLIER], OUTLIER)
    expected = np.array([0, 0, 0, 1, 2, 3, 3])
    assert (together(follow_tracks(groups, tracks)) == together(expected)).all()


@pytest.mark.parametrize("shots", [1, 3, 15])
def test_k1_follows_the_pictures_that_people_have(shots):
    vectors, person, camera = site(30, 2, shots)
    target = [Sample(None, None, str(own)) for own in camera]
    clusters = Clustering(eps=0.5, fit_k1=True, linking=True)(vectors, target)
    assert set(clusters) == set(range(30))
    assert (together(clusters) == together(person)).all()

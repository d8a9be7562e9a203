import pytest

from reid_sdk.cameras import Event, Site
from reid_sdk.tracking.summary import Summary


def summary_of(*tracks, timed=True):
    """Each track is a person, a camera, and its first and last seconds."""
    summary = Summary()
    for track, (person, camera, *offsets) in enumerate(tracks):
        row = {"track": track, "camera": camera, "source": f"{camera}.mp4", "box": [0, 0, 9, 9]}
        rows = [row | {"offset": at, "time": at if timed else None} for at in offsets]
        summary.add([Event("new", offsets[0], person, track=track)], rows)
    return summary


@pytest.mark.parametrize(("timed", "seconds"), [(True, 15), (False, 23)])
def test_cameras_count_once_if_they_are_known_to_see_someone_at_once(timed, seconds):
    tracks = (1, "door", 0, 10), (1, "yard", 2, 4), (1, "yard", 4, 12), (1, "door", 20, 23)
    assert [one.seconds for one in summary_of(*tracks, timed=timed).visitors()] == [seconds]


def test_a_site_that_may_have_prevented_every_link_is_pointed_out():
    apart, tracks = Site(travel={("door", "yard"): 2}), [(1, "door", 0, 9), (2, "yard", 0, 9)]
    assert summary_of(*tracks).kept_apart(apart) == ["door", "yard"]
    assert not summary_of(*tracks).kept_apart(Site(overlaps=[("door", "yard")]))
    assert not summary_of(*tracks, timed=False).kept_apart(apart)
    assert not summary_of(*tracks, (1, "yard", 12, 15)).kept_apart(apart)

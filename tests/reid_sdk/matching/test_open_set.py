from pathlib import Path

import numpy as np
import pytest

from reid_sdk import Gallery, ReidError
from reid_sdk.datasets import Sample
from reid_sdk.matching.calibration import NEW_CAMERAS, DomainScores, fit_calibration
from reid_sdk.matching.nearest import cosine, unit
from reid_sdk.matching.open_set import score_needed
from reid_sdk.model import ModelFile


def pictures(people, each, seed, bias=0.0):
    """(people, each, 256). `bias` is what a new site adds to everyone."""
    rng = np.random.default_rng(seed)
    looks = np.zeros((people, 1, 256))
    looks[..., :64] = unit(rng.standard_normal((people, 1, 64)))
    noise = 0.6 * unit(rng.standard_normal((people, each, 256)))
    return unit(looks + noise + bias * np.eye(256)[-1]).astype(np.float32)


def calibrated(drift):
    vectors = pictures(150, 3, seed=0).reshape(-1, 256)
    samples = [Sample(Path(str(n)), str(n // 3), None) for n in range(450)]
    calibration = fit_calibration(
        [DomainScores.score(cosine(vectors, vectors), samples)], drift=drift
    )
    return ModelFile.load("default").with_manifest(calibration=calibration)


def shares(model, size, bias, rate=0.05):
    """Of strangers named, and of enrolled people found."""
    named, found = [], []
    for seed in range(1, 4):
        known, strangers = np.split(pictures(size + 400, 4, seed, bias), [size])
        with Gallery(None, model) as gallery:
            gallery.add([str(n // 3) for n in range(3 * size)], known[:, :3].reshape(-1, 256))
            named += [m is not None for m in gallery.identify(strangers[:, 0], rate=rate)]
            found += [
                m is not None and m.name == str(n)
                for n, m in enumerate(gallery.identify(known[:, 3], rate=rate))
            ]
    return np.mean(named), np.mean(found)


@pytest.mark.parametrize(("size", "rate"), [(1, 0.05), (4, 0.2), (40, 0.05)])
def test_on_the_calibrated_site_the_rate_is_a_little_under_the_one_asked_for(size, rate):
    named, found = shares(calibrated(0), size, 0, rate)
    assert 0.4 * rate <= named <= rate
    assert found > 0.9


@pytest.mark.parametrize(("size", "bias"), [(1, 0.35), (3, 0.45), (12, 1.0), (300, 1.0)])
def test_the_rate_holds_where_everyone_looks_more_alike(size, bias):
    named, found = shares(calibrated(NEW_CAMERAS), size, bias)
    assert named <= 0.05
    assert found > 0.5


def test_many_pictures_of_one_person_do_not_hide_the_rivals():
    crowd, hers = pictures(20, 1, 1, bias=2.0)[:, 0], pictures(1, 300, 2, bias=2.0)[0]
    with Gallery(None, calibrated(0)) as gallery:
        gallery.add([*map(str, range(20)), *["ana"] * 300], np.vstack([crowd, hers]))
        strangers = pictures(50, 1, 3, bias=2.0)[:, 0]
        assert gallery.identify(strangers) == [None] * 50
        assert not any(m.confident for matches in gallery.search(strangers) for m in matches)


def test_a_match_from_another_camera_needs_less():
    queries = unit(np.eye(256)[0] + np.linspace(0, 9, 200)[:, None] * np.eye(256)[1])
    with Gallery(None, calibrated(NEW_CAMERAS)) as gallery:
        gallery.add("ana", queries[0], cameras="door")
        unnamed, same, other = (
            sum(map(bool, gallery.identify(queries, camera=camera)))
            for camera in (None, "door", "hall")
        )
    assert unnamed == same < other


def test_a_near_copy_is_confident_in_a_gallery_of_any_size():
    calibration = ModelFile.load("default").manifest.calibration
    bars = [score_needed(calibration, 10**power, 0.05, cosine=True) for power in range(9)]
    assert bars == sorted(bars)
    assert bars[-1] < 0.98


def test_a_rate_beyond_the_data_is_refused():
    with Gallery(None, calibrated(0)) as gallery, pytest.raises(ReidError, match="reid calibrate"):
        gallery.identify(np.ones(256), rate=1e-6)

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from reid_sdk import Filter, Gallery, ReIdentifier, ReidError
from reid_sdk.calibrating import SitePeople, calibrate_site
from reid_sdk.datasets import Sample
from reid_sdk.errors import GalleryError
from reid_sdk.evaluation.models import ExtractedFeatures
from reid_sdk.images.figures import draw_figure
from reid_sdk.matching.calibration import DomainScores, fit_calibration
from reid_sdk.matching.cameras import fit_bias
from reid_sdk.matching.nearest import cosine, unit
from reid_sdk.matching.open_set import expected_ranks, judge_of
from reid_sdk.matching.quality import fit_quality
from reid_sdk.model import ModelFile
from reid_sdk.model.file import RELEASED
from reid_sdk.model.manifest import METADATA_KEY, Calibration


def pictures(people, each, seed, bias=0.0, noise=0.6):
    """(people, each, 256). `bias` is what a new site adds to everyone."""
    rng = np.random.default_rng(seed)
    looks = np.zeros((people, 1, 256))
    looks[..., :64] = unit(rng.standard_normal((people, 1, 64)))
    poses = noise * unit(rng.standard_normal((people, each, 256)))
    return unit(looks + poses + bias * np.eye(256)[-1]).astype(np.float32)


@cache
def calibrated(drift):
    vectors = pictures(150, 3, seed=0).reshape(-1, 256)
    samples = [Sample(Path(str(n)), str(n // 3), None) for n in range(450)]
    calibration = fit_calibration([DomainScores.score(cosine(vectors, vectors), samples)])
    model = ModelFile.load("default").with_manifest(calibration=calibration)
    if drift:
        return model
    site = SitePeople(samples, ExtractedFeatures(vectors, None), [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reid_sdk.calibrating.site.SIZES", (1, 4, 40))  # those that the tests enrol
        return calibrate_site(model, site).model


def shares(model, size, bias, rate=0.05):
    """Of strangers named, and of enrolled people found."""
    named, found = [], []
    for seed in range(1, 3):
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
    assert 0.3 * rate <= named <= rate
    assert found > 0.9


@pytest.mark.parametrize(("size", "bias"), [(1, 0.35), (3, 0.45), (12, 1.0), (300, 1.0)])
def test_the_rate_holds_where_everyone_looks_more_alike(size, bias):
    named, found = shares(calibrated(1), size, bias)
    assert named <= 0.05
    assert found > 0.5


def test_a_small_cohort_far_above_the_calibration_is_believed():
    assert shares(calibrated(0), 3, 2.0)[0] <= 0.05


def test_many_pictures_of_one_person_do_not_hide_the_rivals():
    crowd, hers = pictures(20, 1, 1, bias=2.0)[:, 0], pictures(1, 300, 2, bias=2.0)[0]
    with Gallery(None, calibrated(0)) as gallery:
        gallery.add([*map(str, range(20)), *["ana"] * 300], np.vstack([crowd, hers]))
        strangers = pictures(50, 1, 3, bias=2.0)[:, 0]
        assert gallery.identify(strangers) == [None] * 50
        assert not any(m.confident for matches in gallery.search(strangers) for m in matches)


def test_a_distinctive_persons_cohort_counts_for_more_unless_it_is_a_selection():
    judge, means = judge_of(calibrated(1).manifest), pictures(9, 1, seed=1, bias=1.0)[:, 0]
    means[0] = pictures(1, 1, seed=2)[0, 0]

    def raised(people):
        asked = np.linspace(0.6, 0.1, 9), people, np.zeros(9)
        return judge.runners_up(*asked, means).level - judge.runners_up(*asked).level

    assert raised(9) > 1
    assert 0 < raised(500) < 0.01


def test_a_match_from_another_camera_needs_less():
    queries = unit(np.eye(256)[0] + np.linspace(0, 9, 200)[:, None] * np.eye(256)[1])
    with Gallery(None, calibrated(1)) as gallery:
        gallery.add("ana", queries[0], cameras="door")
        unnamed, same, other = (
            sum(map(bool, gallery.identify(queries, camera=camera)))
            for camera in (None, "door", "hall")
        )
    assert unnamed == same < other


def test_a_near_copy_is_confident_in_a_gallery_of_any_size():
    judge = judge_of(ModelFile.load("default").manifest)
    bars = [judge.needed(0.05, 10**power, 0.3) for power in range(9)]
    assert bars == sorted(bars)
    assert bars[-1] < 0.98


def test_a_rate_beyond_the_data_is_refused():
    with Gallery(None, calibrated(0)) as gallery, pytest.raises(ReidError, match="reid calibrate"):
        gallery.identify(np.ones(256), rate=1e-6)


def test_expected_ranks_are_those_of_sorted_normal_draws():
    draws = -np.sort(-np.random.default_rng(0).standard_normal((4000, 30)))
    np.testing.assert_allclose(expected_ranks(9, 30), draws.mean(axis=0)[:9], atol=0.03)


def test_a_measure_of_quality_holds_the_rate_for_one_person_on_poor_pictures():
    plain = calibrated(1)
    groups = [pictures(32, 1, seed, bias=seed % 8 / 8)[:, 0] for seed in range(100, 148)]
    quality = fit_quality(judge_of(plain.manifest), [(v, v @ v.T) for v in groups])
    calibration = plain.manifest.calibration.model_copy(update={"quality": quality})
    measured = plain.with_manifest(calibration=calibration)
    assert shares(plain, 1, 0.8)[0] > 0.1
    for bias in (0.7, 0.8):
        named, found = shares(measured, 1, bias)
        assert named <= 0.05
        assert found == 1


def test_a_person_in_many_outfits_is_named_by_any_one():
    outfits, others = pictures(30, 2, 5), pictures(12, 1, 6)[:, 0]
    with Gallery(None, calibrated(1)) as gallery:
        gallery.add(["ana"] * 30 + [*map(str, range(12))], np.vstack([outfits[:, 0], others]))
        assert [m and m.name for m in gallery.identify(outfits[:, 1])] == ["ana"] * 30


def test_an_unknown_answer_has_the_nearest_person_and_the_score_that_they_needed():
    queries = unit(np.eye(256)[0] + np.linspace(0, 9, 50)[:, None] * np.eye(256)[1])
    with Gallery(None, calibrated(1)) as gallery:
        assert gallery.nearest(queries[0]) == [None]
        gallery.add("ana", queries[0])
        nearest, named = gallery.nearest(queries), gallery.identify(queries)
    assert [m if m.score >= m.needed else None for m in nearest] == named
    assert {(m.name, m.reason) for m in nearest} == {("ana", None), ("ana", "low score")}


@pytest.mark.parametrize("pixels", [(0, 1), (128, 129), (255, 256), (0, 256)])
def test_a_blank_picture_is_ranked_but_never_confident(pixels):
    blank = np.random.default_rng(0).integers(*pixels, (128, 64, 3), np.uint8)
    with ReIdentifier() as reid:
        reid.enroll("ana", blank)
        [[match]], [other] = reid.search(blank), reid.nearest(draw_figure(0))
    assert (match.score, match.confident) == (pytest.approx(1, abs=1e-3), False)
    assert (match.reason, other.reason) == ("poor query", "poor entry")


@pytest.mark.parametrize(("size", "draws"), [(1, 40), (3, 20), (20, 5)])
def test_drawn_strangers_pass_at_most_at_the_rate_with_no_calibration(shared_reid, size, draws):
    rng, passed = np.random.default_rng(size), []
    for _ in range(draws):
        people, (first, second) = rng.permutation(80)[: size + 20], rng.permutation(4)[:2]
        held, asked = drawn(shared_reid, first)[people[:size]], drawn(shared_reid, second)[people]
        with Gallery(None, shared_reid.gallery.model) as named:
            named.add([*map(str, range(size))], held)
            named.add(None, held)
            answers = [match is not None for match in named.identify(asked)]
            best = named.search(asked, 1, where=Filter(named=False))
        passed.append([answers, [match.confident for [match] in best]])
    assert np.mean(passed, axis=0)[:, size:].mean(axis=1).max() <= 0.05
    assert np.mean(passed, axis=0)[:, :size].mean(axis=1).min() >= 0.5


@cache
def drawn(reid, camera):
    return reid.embed([draw_figure(person, camera) for person in range(80)])


@pytest.mark.parametrize("drift", [0, 1])
def test_the_model_of_a_released_gallery_takes_our_calibration_unless_it_has_a_sites(drift):
    [(space, current)] = json.loads(RELEASED.read_text()).items()
    model = ModelFile.load("default").with_manifest(space=space)
    old = {"leads": [[0.4]], "rates": [0.01], "centre": -0.1, "spread": 0.2, "drift": drift}
    text = json.dumps(model.manifest.model_dump(mode="json") | {"calibration": old})
    calibration = model.with_metadata(METADATA_KEY, text).manifest.calibration
    assert (calibration == Calibration(**current)) == drift
    assert calibration.drift == drift


def test_the_defaults_name_opens_a_gallery_that_a_released_default_filled(tmp_path, caplog):
    [released] = json.loads(RELEASED.read_text())
    for space in (released, "another"):
        Gallery(tmp_path / space, ModelFile.load("default").with_manifest(space=space)).close()
    with Gallery(tmp_path / released, "default") as gallery:
        assert gallery.model.manifest.space == released
    assert "reembed" in caplog.text
    with pytest.raises(GalleryError, match="cannot be compared"):
        Gallery(tmp_path / released, ModelFile.load("default"))
    with pytest.raises(GalleryError, match="cannot be compared"):
        Gallery(tmp_path / "another", "default")


def test_a_camera_has_a_bias_even_if_the_models_strangers_score_high():
    vectors = pictures(40, 1, 0, bias=2.0)[:, 0]
    assert (vectors @ vectors.T).min() > 0.5
    after = fit_bias(vectors, [None] * 40).remove(vectors)
    assert np.median(after @ after.T) < 0.5
    assert fit_bias(pictures(1, 40, 0)[0], [None] * 40, strangers=0) is None

import dataclasses

import numpy as np
import pytest

from reid_sdk import ReIdentifier, ReidError
from reid_sdk.images import decode
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile


def shots(person, camera=0):
    return [draw_figure(person, camera, shot) for shot in range(2)]


def test_enrolled_people_are_named_and_a_third_is_unknown(reid):
    ana = reid.enroll("ana", shots(0), camera="door", time=1e9)
    reid.enroll("bo", shots(1))
    found, _, stranger = answers = reid.identify([draw_figure(n, 0, 5) for n in (0, 1, 3)])
    assert [match.name for match in answers[:2]] == ["ana", "bo"]
    assert stranger is None
    assert (found.person, found.camera, found.time.year, found.confident) == (
        ana,
        "door",
        2001,
        True,
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.name = "bo"
    [matches] = reid.search(draw_figure(0, 0, 5))
    assert [(m.name, m.confident) for m in matches] == [("ana", True)] * 2 + [("bo", False)] * 2
    reid.forget("ana")
    assert reid.identify(draw_figure(0, 0, 5)) == [None]


def test_one_bad_picture_enrols_none(reid):
    with pytest.raises(ReidError, match="image 2"):
        reid.enroll("ana", [*shots(0), b"broken"])
    with pytest.raises(ReidError, match="at least one"):
        reid.enroll("ana", [])
    assert reid.gallery.people() == []


def test_pictures_are_kept_unless_refused(reid):
    reid.enroll("ana", draw_figure(0))
    reid.enroll("bo", draw_figure(1), keep_pictures=False)
    assert decode(reid.gallery.thumbnail(1)).shape == (*reid.manifest.size, 3)
    assert reid.gallery.thumbnail(2) is None


def test_pooled_pictures_make_one_query(reid):
    reid.enroll("ana", shots(0))
    pooled = reid.embed(shots(0, 1)).sum(axis=0)
    [ours], [theirs] = reid.search(shots(0, 1), pool=True), reid.gallery.search(pooled)
    assert [m.score for m in ours] == pytest.approx([m.score for m in theirs], abs=1e-6)
    later = [draw_figure(0, 0, shot) for shot in (2, 3)]
    assert [match.name for match in reid.identify(later, pool=True)] == ["ana"]


def test_a_gallery_takes_any_precision_of_its_model(tmp_path):
    with ReIdentifier(gallery=tmp_path / "g.db") as reid:
        reid.enroll("ana", draw_figure(0))
    with ReIdentifier("default-fp16", gallery=tmp_path / "g.db") as reid:
        assert reid.identify(draw_figure(0))[0].score > 0.98


def test_an_uncalibrated_model_searches_but_does_not_identify():
    with ReIdentifier(ModelFile.load("default").with_manifest(calibration=None)) as reid:
        reid.enroll("ana", draw_figure(0))
        assert [(m.name, m.confident) for m in reid.search(draw_figure(0))[0]] == [("ana", False)]
        with pytest.raises(ReidError, match="reid calibrate"):
            reid.identify(draw_figure(0))


def test_a_mistyped_model_makes_no_gallery(tmp_path):
    with pytest.raises(ReidError, match=r"typo\.onnx"):
        ReIdentifier("typo.onnx", gallery=tmp_path / "g.db")
    assert not list(tmp_path.iterdir())


def test_the_bundled_model_is_small_and_states_its_terms():
    model = ModelFile.load("default")
    assert len(model.data) < 5e6
    assert model.manifest.dimension <= 256
    assert "Research use only" in model.manifest.provenance.terms
    assert np.isfinite(model.manifest.calibration.scores).all()

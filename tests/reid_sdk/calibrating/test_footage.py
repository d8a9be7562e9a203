import cv2
import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.calibrating.footage import people_in_footage
from reid_sdk.model import ModelFile
from reid_sdk.video.crops import extract_crops
from tests.reid_sdk.test_reembedding import index_appearances
from tests.scenes import band_model, crop, film, scene
from tests.serving.support import fingerprint_model
from tests.support import error_of, run_reid


@pytest.fixture
def model(tmp_path):
    band_model().save(tmp_path / "bands.onnx")
    return tmp_path / "bands.onnx"


def test_unlabelled_footage_calibrates_a_model_that_had_none(tmp_path, model):
    band_model().with_manifest(calibration=None).save(model)
    visits = [(p, 3 * (p // 3), 3 * (p // 3) + 2, 10 + 75 * (p % 3)) for p in range(24)]
    video, out = film(tmp_path / "v.mp4", 24, *visits), tmp_path / "site.onnx"
    boxes = video.with_suffix(".det")
    done = run_reid("calibrate", video, "--detections", boxes, "--model", model, "--out", out)
    assert "of 24 people" in done.stdout
    assert "names no cameras" in done.stderr
    calibration = ModelFile.load(out).manifest.calibration
    assert calibration.quality
    assert calibration.site.calibration.quality
    with ReIdentifier(out) as reid:
        reid.enroll("ana", crop(107))  # the toy model takes some people for poor pictures
        ana, *strangers = reid.identify([crop(person) for person in range(107, 207)])
    assert ana.name == "ana"
    assert sum(map(bool, strangers)) <= 5


def test_people_who_are_never_seen_together_are_not_taken_for_strangers(tmp_path, model):
    video = film(tmp_path / "v.mp4", 6, (1, 0, 2, 80), (2, 4, 6, 80))
    gallery, out = tmp_path / "g.db", tmp_path / "site.onnx"
    boxes = video.with_suffix(".det")
    run_reid("index", video, "--detections", boxes, "--model", model, "--gallery", gallery)
    assert "two people at once" in error_of("calibrate", gallery, "--out", out)
    assert not out.exists()


def test_crops_are_cut_again_from_a_folder_of_frames(tmp_path):
    for person in range(4):
        frame, [box] = scene((person, 20))
        cv2.imwrite(str(tmp_path / f"{person}.png"), frame)
    [(_, cut)] = extract_crops(tmp_path, np.array([[0.4, *box]]), frame_rate=5)
    np.testing.assert_array_equal(cut, crop(2))


def test_crops_have_the_size_of_the_model_that_is_calibrated(tmp_path):
    video = film(tmp_path / "v.mp4", 2, (1, 0, 2, 20), (2, 0, 2, 120))
    with ReIdentifier(fingerprint_model()) as indexed, ReIdentifier(band_model()) as reid:
        index_appearances(indexed, video)
        site = people_in_footage(reid, indexed.gallery)
        assert site.pictures[0].shape[:2] == reid.manifest.size != indexed.manifest.size

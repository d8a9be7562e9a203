import numpy as np
import pytest

from reid_sdk import Gallery
from reid_sdk.calibrating import SitePeople, calibrate_site
from reid_sdk.datasets import Sample
from reid_sdk.errors import DatasetError, ModelError
from reid_sdk.evaluation.models import ExtractedFeatures, extract_pictures
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure
from tests.reid_sdk.matching.test_open_set import calibrated, pictures


def dim(person, shot):
    """On a site that washes out everyone's colours."""
    figure = draw_figure(person, shot % 2, shot, Size(64, 32))
    return (0.4 * figure + 0.6 * figure.mean(axis=2, keepdims=True)).astype(np.uint8)


@pytest.fixture(scope="module")
def site_model(shared_reid):
    shots = [(person, shot) for person in range(14) for shot in range(8)]
    samples = [Sample(None, str(person), str(shot % 2)) for person, shot in shots]
    crops, embedder = [dim(*one) for one in shots], shared_reid.embedder
    site = SitePeople(samples, extract_pictures(embedder, crops), crops)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reid_sdk.evaluation.open_set.DRAWS", 14)  # one for each person
        return calibrate_site(embedder.model, site, embedder=embedder).model


def test_a_few_people_calibrate_a_site_for_others(shared_reid, site_model):
    held, asked = (shared_reid.embed([dim(p, shot) for p in range(100, 220)]) for shot in (0, 1))

    def shares(model):
        named, found = [], []
        for known in np.arange(120).reshape(-1, 6):
            with Gallery(None, model) as gallery:
                gallery.add([*map(str, known)], held[known])
                named += map(bool, gallery.identify(asked[(known + 6) % 120]))
                nearest = gallery.nearest(asked[known])
            found += [m.confident and m.name == str(p) for m, p in zip(nearest, known, strict=True)]
            assert all(m.confident == (m.score >= m.needed) for m in nearest if m.needed)
        return np.mean(named), np.mean(found)

    (_, before), (named, after) = shares(shared_reid.gallery.model), shares(site_model)
    assert named <= 0.05
    assert after > before


def test_scores_and_the_embedding_space_stay_the_models_own(shared_reid, site_model):
    assert site_model.manifest.space == shared_reid.manifest.space
    vectors = shared_reid.embed([dim(100, 0), dim(100, 1), dim(101, 0)])
    with Gallery(None, site_model) as gallery:
        gallery.add(None, vectors[1:])
        [own, other] = gallery.search(vectors[0])[0]
    assert [own.score, other.score] == pytest.approx(vectors[1:] @ vectors[0], abs=1e-5)
    assert other.score < other.needed
    assert own.confident


def test_labels_that_tell_nothing_are_refused(fewer_pictures):
    features = ExtractedFeatures(pictures(160, 1, seed=0)[:, 0], None)
    samples = [Sample(None, str(n // 8), str(n % 2)) for n in range(160)]
    with pytest.raises(DatasetError, match="finds hardly any"):
        calibrate_site(calibrated(1), SitePeople(samples, features, []))


def test_a_site_of_another_length_is_refused(site_model):
    calibration = site_model.manifest.calibration
    site = calibration.site.model_copy(update={"mean": (0.0, 0.0)})
    with pytest.raises(ModelError, match="another length"):
        site_model.with_manifest(calibration=calibration.model_copy(update={"site": site}))

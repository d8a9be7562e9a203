import numpy as np
import pytest

from reid_sdk import ReidError
from reid_sdk.datasets import read_dataset
from reid_sdk.matching.nearest import unit
from reid_sdk.model import ModelFile
from tests.small_models import small_model
from tests.support import write_figure
from training.adaptation import adapt
from training.adaptation.closed_form import embed, refit
from training.engine.recipe import load_recipe
from training.engine.run_data import read_run_data
from training.postprocess.model_file import append_projection
from training.postprocess.whitening import wccn


def test_a_refitted_file_centres_and_applies_wccn(market):
    original, recipe = ModelFile.load("default"), load_recipe("fine-tune")
    data = read_run_data(recipe, [market], [])
    result, people = refit(original, recipe, data), data.people
    vectors = embed(original, people.samples)
    centred = unit(vectors - vectors.mean(axis=0) * len(people) / (len(people) + 10))
    cameras = np.array([sample.camera for sample in people.samples])
    expected = unit(centred @ wccn(centred, people.labels, cameras))
    np.testing.assert_allclose(embed(result.adapted, people.samples), expected, atol=1e-4)
    before, after = original.manifest, result.adapted.manifest
    assert after.space != before.space
    assert (after.precision, after.provenance.terms) == ("int8", before.provenance.terms)
    assert (after.provenance.data[-1], after.provenance.scores) == ("drawn", {})
    assert after.calibration.scores[0] < before.calibration.scores[0]
    assert [comparison.on for comparison in result.comparisons] == ["held-out people"]


def test_a_layer_can_be_added_twice(market):
    rng, samples = np.random.default_rng(0), read_dataset(market).train[:4]
    model = ModelFile.load("default-fp16")
    expected = embed(model, samples)
    for _ in range(2):
        mean, matrix = rng.standard_normal(256) / 50, rng.standard_normal((256, 256))
        model, expected = append_projection(model, mean, matrix), unit((expected - mean) @ matrix)
    np.testing.assert_allclose(embed(model, samples), expected, atol=1e-3)


def test_what_cannot_be_refitted_is_named(tmp_path):
    for person, camera, shot in np.ndindex(3, 2, 4):
        write_figure(tmp_path / f"few/{camera}/{person}-{shot}.jpg", person, camera, shot)
    small_model().save(tmp_path / "qaconv.onnx")
    for options, cause in (
        ({"start": "default-fp16"}, "of the 10 clusters"),
        ({"start": "default-fp16", "teacher": "default"}, "cannot be trained"),
        ({"start": tmp_path / "qaconv.onnx"}, "QAConv cannot be adapted"),
    ):
        with pytest.raises(ReidError, match=cause):
            adapt(tmp_path / "few", tmp_path / "run", **options)

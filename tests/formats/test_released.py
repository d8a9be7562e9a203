"""Files that released versions wrote still open whole. Mend the code, and never the files."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from export.onnx import export_checkpoint
from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.embedder import Embedder
from reid_sdk.evaluation.reference import ReferenceVectors
from reid_sdk.gallery import held_rows
from reid_sdk.model import ModelFile
from reid_sdk.reembedding import reembed
from tests.formats.make import SEARCHES, contents, kept_crops, write_data
from tests.training.tiny import history
from training.engine.checkpoint import Checkpoint
from training.pipeline import train

FORMATS = ["1", "2"]
MODELS = pytest.mark.parametrize("files", ["1"], indirect=True)  # format 2 changed galleries alone


@pytest.fixture(params=FORMATS)
def files(request, tmp_path):
    for number in FORMATS[: FORMATS.index(request.param) + 1]:
        shutil.copytree(Path(__file__).with_name(number), tmp_path / "files", dirs_exist_ok=True)
    return tmp_path / "files"


@pytest.fixture
def expected(files):
    return json.loads((files / "expected.json").read_text(encoding="utf-8"))


def assert_holds(found, wanted):
    """A later version may add fields."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_holds(found[key], value)
    elif isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            assert_holds(*pair)
    else:
        assert found == wanted


def assert_manifest(manifest, wanted):
    """Format 1's calibration was tables of leads. Its curve of strangers' scores carries over."""
    old, new = wanted["calibration"], manifest.calibration
    assert_holds(
        manifest.model_dump(mode="json"), wanted | {"calibration": {"drift": old["drift"]}}
    )
    assert new.scores == pytest.approx([old["centre"] + old["spread"] * z for z in (0, 1.28, 2.5)])
    assert new.lowest_rate == old["rates"][0]


def assert_whole(gallery, expected):
    assert_holds(contents(gallery), expected["gallery"])
    assert_manifest(gallery.model.manifest, expected["manifest"])
    for name, wanted in expected["searches"].items():
        [found] = gallery.search(expected["query"], 5, **SEARCHES[name])
        np.testing.assert_allclose([[m.entry, m.score] for m in found], wanted, atol=1e-5)


def agreement(model, files):
    """With the vectors that the released code kept in its model file."""
    with closing(Embedder(model, "cpu")) as embedder:
        return ReferenceVectors.read(ModelFile.load(files / "model.onnx")).lowest_cosine(embedder)


@pytest.mark.parametrize("scanned", [False, True])
def test_the_gallery_holds_and_finds_what_it_did(files, expected, monkeypatch, scanned):
    if scanned:  # by the coarse codes that it stored, as a large one is
        monkeypatch.setattr(held_rows, "UNSCANNED", 8)
    with Gallery(files / "gallery.db", create=False) as gallery:
        assert_whole(gallery, expected)


def test_the_postgresql_gallery_holds_and_finds_what_it_did(files, expected, postgres):
    with Gallery(postgres.restore(files / "gallery.sql"), create=False) as gallery:
        assert_whole(gallery, expected)
        assert gallery.forget("Zoë 李").entries == 2
        assert gallery.add("new", expected["query"]) == [22]


def test_the_gallery_goes_on_working_with_its_own_model(files):
    with ReIdentifier(gallery=files / "gallery.db", create=False) as reid:
        crops = kept_crops(reid.gallery)
        cosines = (reid.embed(crops.values()) * reid.gallery.vectors(list(crops))).sum(axis=1)
        assert cosines == pytest.approx([1] * 16, abs=1e-4)
        [match] = reid.identify(crops[15], where=Filter(cameras="hall"), rate=0.5)
        assert match.name == "Zoë 李"
        forgotten = reid.gallery.people()[-1].person + 1  # before the gallery was saved
        assert reid.forget("Zoë 李").entries == 2
        assert reid.enroll("new", crops[15]) == forgotten + 1
        assert reid.search(crops[15], k=1)[0][0].entry == 22
    assert "Zoë".encode() not in (files / "gallery.db").read_bytes()


def test_the_gallery_moves_to_todays_model_by_its_kept_crops(files, shared_reid):
    assert reembed(files / "gallery.db", "default", drop_missing=True) == (16, 4)
    with Gallery(files / "gallery.db") as gallery:
        [[best]] = gallery.search(shared_reid.embed(kept_crops(gallery)[15]), 1)
    assert (best.entry, best.name) == (15, "Zoë 李")


def test_the_export_imports_as_the_gallery_that_it_came_from(files, expected):
    with Gallery(model=ModelFile.load(files / "model.onnx")) as gallery:
        assert gallery.import_from(files / "gallery.jsonl") == 20
        found, wanted = contents(gallery), expected["gallery"]
    for record in (*wanted["people"], *wanted["entries"]):
        del record["person"]  # an import gives its own
    for people in (found["people"], wanted["people"]):
        people.sort(key=lambda person: person["name"] or "")
    assert_holds(found, wanted)


@MODELS
def test_the_model_file_describes_itself_and_embeds_as_it_did(files, expected):
    model = ModelFile.load(files / "model.onnx")
    assert_manifest(model.manifest, expected["manifest"])
    assert agreement(model, files) > 0.9999


@MODELS
def test_the_checkpoint_exports_to_the_same_model_and_space(files, expected):
    model, _ = export_checkpoint(files / "last.pt", "tiny")
    assert_manifest(model.manifest, expected["manifest"])
    assert agreement(model, files) > 0.9999


@MODELS
def test_the_checkpoint_resumes_its_run_and_starts_another(files, tmp_path, no_plots):
    saved, data = Checkpoint.load(files / "last.pt"), [write_data(tmp_path)]
    began = saved.recipe.model_copy(update={"epochs": 0, "start": str(files / "last.pt")})
    start = Checkpoint.load(train(began, data, tmp_path / "other", "cpu"))
    assert all(start.weights[key].equal(value) for key, value in saved.weights.items())
    assert start.provenance.terms == "Drawn figures: no terms."

    saved.model_copy(update={"resume": None}).save(files / "best.pt")
    train(saved.recipe.model_copy(update={"epochs": 3}), data, files, "cpu")
    *before, resumed = history(files)
    assert before == saved.resume["history"]
    assert resumed["epoch"] == 3
    assert resumed["loss"] < before[1]["loss"]

import time
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.engines import untrained
from export import parity
from export.adapt import command
from reid_sdk import ReIdentifier, ReidError
from reid_sdk.datasets import read_unlabelled
from reid_sdk.model import ModelFile
from reid_sdk.tracking.training_set import list_footage
from tests.support import error_of, run_fresh, write_figure
from tests.training import tiny
from training import adaptation
from training.adaptation import regularise
from training.adaptation.validator import Validator
from training.engine.checkpoint import Checkpoint
from training.postprocess.projection import transform_embeddings

QUICK = ["epochs=1", "method.steps=2", "method.people=4"]
FILES = ["site-clusters.png", "site-fp32.onnx", "site.onnx", "site.pt"]

# The first test runs the real command, which neither of these reaches.
pytestmark = pytest.mark.usefixtures("fewer_pictures", "no_plots")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("footage") / "mall"
    for person, camera, shot in np.ndindex(24, 2, 2):
        name = ("door", "hall")[camera]
        write_figure(root / name / f"{person}-{shot}.jpg", 100 + person, camera, shot)
    (root / "door/cut.jpg").write_bytes(b"\xff\xd8\xff")
    (root / "door/Thumbs.db").write_bytes(b"x")
    return root


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A start that exports in a fraction of the bundled network's time."""
    path = tmp_path_factory.mktemp("start") / "small.pt"
    untrained("default", tiny.overrides("default")).save(path)
    return str(path)


def ruin(encoder, start, groups):
    transform_embeddings(encoder.network, np.diag([1.0, 1.0] + [0.0] * 254))


def test_crops_with_no_labels_give_a_model_that_identifies(site, tmp_path):
    options = [part for change in QUICK for part in ("--set", change)]
    done = run_fresh("adapt", site, "--out", tmp_path / "site.onnx", *options)
    assert "Unverified" in done.stdout
    assert "cut.jpg" in done.stderr
    assert "research use only" in done.stderr
    assert "leaked" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES
    int8, fp32 = (ModelFile.load(tmp_path / name).manifest for name in FILES[2:0:-1])
    default = ModelFile.load("default").manifest
    assert (int8.precision, fp32.precision) == ("int8", "fp32")
    assert int8.space == fp32.space != default.space
    assert int8.provenance.data[-1] == "mall (unlabelled)"
    assert int8.provenance.terms == default.provenance.terms
    assert Checkpoint.load(tmp_path / "site.pt").calibration == int8.calibration
    assert Image.open(tmp_path / FILES[0]).height > 2000
    with ReIdentifier(tmp_path / "site.onnx") as reid:
        for person in range(3):
            reid.enroll(str(person), site / f"door/{person}-0.jpg")
        assert reid.identify(site / "hall/1-1.jpg")[0].name == "1"


def test_a_model_file_gives_one_refitted_model(site, market, tmp_path, capsys):
    command(site, tmp_path / "site.onnx", start="default-fp16", val=market)
    assert "on --val went from" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES[::2]
    manifest = ModelFile.load(tmp_path / "site.onnx").manifest
    assert (manifest.name, manifest.precision) == ("site", "fp16")
    assert manifest.provenance.data[-1] == "mall (unlabelled)"


def test_a_teacher_takes_the_place_of_clusters(site, small, tmp_path, capsys):
    quick = [*QUICK, "copies=1"]
    command(site, tmp_path / "site.onnx", start=small, teacher="default", overrides=quick)
    assert "96 pictures and the teacher" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES[1:]
    assert ModelFile.load(tmp_path / "site.onnx").manifest.calibration is None


def test_a_worse_model_is_replaced_by_the_original(site, market, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(regularise, "regularise", ruin)
    monkeypatch.setitem(parity.LEAST_COSINE, "int8", -1)  # two values round badly
    command(site, tmp_path / "site.onnx", val=market, overrides=QUICK)
    assert "Worse" in capsys.readouterr().out
    default = ModelFile.load("default")
    assert ModelFile.load(tmp_path / "site.onnx").graph().graph == default.graph().graph
    assert ModelFile.load(tmp_path / "site-fp32.onnx").manifest.space == default.manifest.space
    weights = (Checkpoint.load(name).weights for name in ("default", tmp_path / "site.pt"))
    torch.testing.assert_close(*weights)


def test_labels_fine_tune_and_val_calibrates(market, tmp_path, capsys):
    quick = ["epochs=1", "method.people=4"]
    command(market, tmp_path / "site.onnx", val=market, labelled=True, overrides=quick)
    assert "on --val went from" in capsys.readouterr().out
    manifest = ModelFile.load(tmp_path / "site.onnx").manifest
    assert (manifest.method, manifest.provenance.data[-1]) == ("classifier", "drawn")
    assert manifest.calibration.drift == 0


def test_val_is_checked_before_any_training(market, tmp_path):
    training = market / "bounding_box_train"
    with pytest.raises(ReidError, match="must not hold pictures that are trained on"):
        Validator(training, ModelFile.load("default"), market)
    for person in "ab":
        write_figure(tmp_path / person / "1.jpg", 1)
    with pytest.raises(ReidError, match="no query has another picture"):
        Validator(tmp_path, ModelFile.load("default"), None)


def test_with_no_time_to_train_it_says_so(site, tmp_path):
    listing = list_footage(site, tmp_path, 1000, 0, "yolox", None)
    with pytest.raises(ReidError, match="no time to train"):
        adaptation.adapt(listing, tmp_path / "run", deadline=time.monotonic())


def test_a_second_call_changes_nothing_and_a_copy_names_no_path(site, tmp_path):
    listing = list_footage(site, tmp_path, 1000, 0, "yolox", None)
    start = adaptation.adapt(listing, tmp_path / "start", overrides=["epochs=0"])
    run = partial(adaptation.adapt, listing, tmp_path / "run", start=start, overrides=QUICK)
    first = run().read_bytes()
    assert run().read_bytes() == first
    Checkpoint.load(run()).shareable().save(tmp_path / "site.pt")
    assert bytes(tmp_path) not in (tmp_path / "site.pt").read_bytes()


def test_fine_tuning_that_harms_held_out_people_keeps_the_original(market, tmp_path, monkeypatch):
    monkeypatch.setattr(regularise, "regularise", ruin)
    changes = ["epochs=1", "validation_share=0.7"]
    best = adaptation.adapt(market, tmp_path, labelled=True, overrides=changes)
    torch.testing.assert_close(Checkpoint.load(best).weights, Checkpoint.load("default").weights)


def test_a_list_gives_tracks_within_each_camera(site, tmp_path):
    rows = [("a", "1"), ("a", "1.0"), ("b", "1"), ("a", "-1"), ("a", "")]
    lines = [f"{site}/door/{n}-0.jpg,{camera},{track}" for n, (camera, track) in enumerate(rows)]
    (tmp_path / "list.csv").write_text("\n".join(["path,camera,track", *lines]))
    tracks = [sample.person for sample in read_unlabelled(tmp_path / "list.csv")]
    assert tracks == ["a/1", "a/1", "b/1", None, None]


def test_a_start_from_imagenet_owes_nothing_to_the_default(site, tmp_path):
    listing = list_footage(site, tmp_path, 1000, 0, "yolox", None)
    changes = [*QUICK, "start=random", "method.clustering={k1=4,k2=1,samples=2}"]
    best = adaptation.adapt(listing, tmp_path / "run", start="imagenet", overrides=changes)
    provenance = Checkpoint.load(best).provenance
    assert (provenance.data, provenance.terms) == (("mall (unlabelled)",), "")


def test_too_few_people_are_refused_and_nothing_is_left(tmp_path):
    for person, camera, shot in np.ndindex(3, 2, 4):
        write_figure(tmp_path / f"few/{camera}/{person}-{shot}.jpg", person, camera, shot)
    with pytest.raises(ReidError, match="of the 10 clusters"):
        command(tmp_path / "few", tmp_path / "site.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["few"]


def test_mistakes_are_one_line_and_replace_nothing(site, tmp_path):
    (tmp_path / "site.pt").write_text("mine")
    assert "site.pt exists" in error_of("adapt", site, "--out", tmp_path / "site.onnx")
    assert (tmp_path / "site.pt").read_text() == "mine"
    for data, out, minutes, cause in (
        (site, "new.bin", 1, "must end in .onnx"),
        (site, "new.onnx", float("nan"), "--minutes"),
        (tmp_path / "none", "new.onnx", 1, "no such file"),
        (tmp_path, "new.onnx", 1, "no pictures"),
    ):
        with pytest.raises(ReidError, match=cause):
            command(data, tmp_path / out, minutes)


def test_options_are_checked_before_the_footage_is_read(tmp_path):
    for options, cause in (
        ({"start": "absent.pt"}, "no such checkpoint"),
        ({"overrides": ["epoch=1"]}, "recipe adapt"),
        ({"device": "tpu"}, "not 'tpu'"),
    ):
        with pytest.raises(ReidError, match=cause):
            command(tmp_path / "none", tmp_path / "site.onnx", **options)

"""Named models. A small network of the same operations stands in for Intel's."""

import hashlib
import json
import os

import numpy as np
import openvino as ov
import pytest

from export import deepstream, triton
from reid_sdk import ReIdentifier, ReidError, backends, catalogue
from reid_sdk.model import ModelFile, named
from reid_sdk.model.download import Published, Remote
from reid_sdk.model.open_model_zoo import MODELS
from reid_sdk.video.detectors import NAMED, PREFERRED
from tests.export.test_foreign import intel_network
from tests.small_models import SIZE, figures, small_model
from tests.support import error_of, python, run_fresh

NAME = "intel-0288"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "models"
    monkeypatch.setenv("REID_MODELS", str(folder))
    ov.save_model(intel_network(), folder / "net.xml")
    files = [(name, (folder / name).read_bytes()) for name in ("net.xml", "net.bin")]
    release = [
        Remote(n, len(data), f"sha256:{hashlib.sha256(data).hexdigest()}") for n, data in files
    ]
    monkeypatch.setitem(MODELS, NAME, Published([release]))
    real = named.manifests()[NAME]
    calibration = real.calibration.model_copy(update={"quality": None})
    small = real.model_copy(update={**SIZE._asdict(), "dimension": 16, "calibration": calibration})
    monkeypatch.setitem(named.manifests(), NAME, small)
    return folder


def assert_embeds_as_its_own_file(name, crops):
    theirs = ov.compile_model(MODELS[name].fetch(), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    rows = np.vstack([theirs(x[None])[0] for x in crops.transpose(0, 3, 1, 2).astype(np.float32)])
    with ReIdentifier(name, device="cpu") as reid:
        assert ((reid.embed(crops) * rows).sum(1) / np.linalg.norm(rows, axis=1)).min() > 0.9999


def test_it_is_wrapped_once_and_again_if_the_kept_file_is_damaged(folder, monkeypatch):
    assert_embeds_as_its_own_file(NAME, figures(5))
    [kept] = (folder / "wrapped").iterdir()
    whole = kept.read_bytes()
    middle = len(whole) // 2  # among the weights
    for damaged in whole[:999], whole[:middle] + b"rot" + whole[middle + 3 :]:
        kept.write_bytes(damaged)
        assert ModelFile.load(NAME).data == kept.read_bytes() == whole
    monkeypatch.delattr("reid_sdk.model.wrap.wrap")
    assert ModelFile.load(NAME).data == whole


def test_it_loads_with_nowhere_to_keep_it(folder):
    (folder / "wrapped").write_text("a file")
    assert ModelFile.load(NAME).manifest.name == NAME


def test_it_identifies_at_once_stays_with_its_gallery_and_exports(folder, tmp_path):
    with ReIdentifier(NAME, gallery=tmp_path / "g.db") as reid:
        reid.enroll("ana", figures(1))
    deepstream.command(tmp_path / "deepstream", NAME)
    triton.command(tmp_path / "triton", NAME)
    for export in ("deepstream", "triton"):
        [file] = (tmp_path / export).rglob("*.onnx")
        assert ModelFile.load(file).manifest.space == named.manifests()[NAME].space
    (folder / "net.bin").unlink()
    with ReIdentifier(gallery=tmp_path / "g.db") as reid:
        assert reid.identify(figures(1))[0].name == "ana"
    with pytest.raises(ReidError, match=r"cannot download net\.bin"):
        ModelFile.load(NAME)


@pytest.mark.parametrize("name", MODELS)
def test_each_is_calibrated_and_is_intels_own_network(name):
    manifest = named.manifests()[name]
    assert manifest.calibration
    assert manifest.provenance.terms.startswith("Apache-2.0")
    if not MODELS[name].is_kept():
        pytest.skip(f"reid models download {name} has not been run")
    assert_embeds_as_its_own_file(name, figures(2, manifest.size))
    script = "import sys, reid_sdk.model.wrap, reid_sdk.model.named; print('torch' in sys.modules)"
    assert name != NAME or python("-c", script).stdout == "False\n"


def test_auto_takes_bf16_only_for_a_model_that_tolerates_it(monkeypatch):
    monkeypatch.setattr(backends.nvidia, "gpus", tuple)
    tolerant = small_model().with_manifest(tolerates_bf16=True)
    has_it = "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    assert backends.open_backend(tolerant).device == ("cpu-bf16" if has_it else "cpu")
    monkeypatch.setitem(backends.BACKENDS, "cpu-bf16", lambda *_: "in bf16")
    assert backends.open_backend(tolerant) == "in bf16"
    assert backends.open_backend(tolerant, "cpu").device == "cpu"
    assert backends.open_backend(small_model()).device == "cpu"


def test_the_list_needs_no_download_and_says_what_has_not_run(tmp_path):
    env = os.environ | {"REID_MODELS": str(tmp_path)}
    rows = {
        line.split()[0]: line for line in run_fresh("models", env=env).stdout.split("\n") if line
    }
    assert {"default", *MODELS, *NAMED} <= set(rows)
    assert "Research use only" in rows["default"]
    assert "Apache-2.0" in rows["intel-0277"]
    assert "(default)" in rows[PREFERRED]
    assert "not run" in rows["yolox-s"]
    listed = json.loads(run_fresh("models", "--json", env=env).stdout)
    assert not any(one["downloaded"] for one in listed["detectors"])
    assert not list(tmp_path.iterdir())


def test_the_others_are_listed_where_the_bundled_files_were_removed(tmp_path, monkeypatch):
    for module in ("reid_sdk.catalogue", "reid_sdk.model.file"):
        monkeypatch.setattr(f"{module}.BUNDLED", tmp_path)
    assert [model.name for model in catalogue.list_models()] == [*MODELS]


def test_download_checks_every_name_first(folder):
    assert list(catalogue.download([NAME])) == [folder / "net.xml"]
    assert "nothing is named 'intel-0'" in error_of("models", "download", "intel-0277", "intel-0")
    assert "cannot download person-detection" in error_of("models", "download", "intel-0200")

"""Every kind of network, from its checkpoint to each precision and into TensorRT's builder."""

import sys
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import pytest
import torch

from benchmarks.engines import untrained
from export import onnx as export_onnx
from export.checkpoint import read_checkpoint
from export.source import convert
from export.tensorrt import build_engine
from reid_sdk import ReIdentifier
from reid_sdk.errors import ModelError
from reid_sdk.evaluation.reference import ReferenceVectors
from reid_sdk.images import Size, load_crops, to_model_input
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, SiteFit
from tests.gpu import needs_gpu, tensorrt
from tests.small_models import small_model
from tests.training import tiny
from training.engine.checkpoint import Checkpoint
from training.networks import NetworkSettings

SHALLOW = ["start=random", "network.blocks=[1,1,1]", "network.height=64", "network.width=32"]
OSNET = 'network={kind="osnet",height=64,width=32,channels=[8,16,16,16],dimension=32}'
# Each has every operation of its full size. `python -m benchmarks.engines` builds those.
KINDS = {
    "stripes": ("deepen", SHALLOW),
    "qaconv": ("qaconv-gs", SHALLOW),
    "four-branch": ("adaptive-margin-small", []),
    "pooled": ("mcrn", SHALLOW),
    "osnet": ("default", ["start=random", OSNET]),
    "transformer": ("teacher-small", ["start=random", "network.layers=1", "network.heads=1"]),
}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Once for each kind: pytest comes back to a kind for another precision."""

    @cache
    def trace(kind):
        untrained(*KINDS[kind]).save(path := tmp_path_factory.mktemp("run") / "best.pt")
        return read_checkpoint(path, kind)

    return trace


@pytest.fixture(scope="module", params=KINDS)
def traced(request, trace):
    return trace(request.param)


@pytest.fixture(scope="module", params=["fp32", "fp16", "int8"])
def exported(request, traced, crops_folder):
    calibrate = crops_folder if request.param == "int8" else None
    return convert(*traced, request.param, calibrate)[0]


def test_no_kind_of_network_is_left_out():
    known = get_args(get_args(NetworkSettings)[0])
    assert {settings.model_fields["kind"].default for settings in known} == set(KINDS)


def test_a_file_is_valid_portable_and_names_no_path(exported, traced, extremes, tmp_path_factory):
    onnx.checker.check_model(exported.data)
    assert exported.manifest.space == traced[0].manifest.space
    for path in (sys.prefix, Path(__file__).parents[2], tmp_path_factory.getbasetemp()):
        assert f"{path}/".encode() not in exported.data
    with ReIdentifier(exported, device="onnxruntime") as reid:
        assert np.isfinite(reid.embed(extremes)).all()
        assert ReferenceVectors.read(exported).lowest_cosine(reid.embedder) > 0.98


def test_tensorrt_builds_it(exported):
    tensorrt()
    assert len(build_engine(exported, 8)) > len(exported.data) / 8


@needs_gpu
@pytest.mark.parametrize("device", ["tensorrt", "cuda"])
def test_a_gpu_runs_it(exported, device, extremes, monkeypatch, tmp_path):
    monkeypatch.setenv("REID_ENGINE_CACHE", str(tmp_path))
    with ReIdentifier(exported, device=device) as reid:
        assert np.isfinite(reid.embed(extremes)).all()
        assert ReferenceVectors.read(exported).lowest_cosine(reid.embedder) > 0.98


def test_the_command_matches_the_checkpoint_on_odd_sizes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export_onnx.command("default")
    model = ModelFile.load(tmp_path / "default.onnx")
    assert model.manifest.space == ModelFile.load("default").manifest.space
    pictures = [draw_figure(n, size=Size(37 + 61 * n, 15 + 29 * n)) for n in range(9)]
    images = torch.from_numpy(to_model_input(load_crops(pictures, model.manifest.size)))
    expected = Checkpoint.load("default").network()(images).detach().numpy()
    assert (ReIdentifier(model, device="cpu").embed(pictures) * expected).sum(1).min() >= 0.9999


def rename(weights):
    weights["other"] = weights.pop("backbone.conv1.weight")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (rename, "does not fit its network.*backbone.conv1.weight"),
        (lambda w: w["backbone.conv1.weight"].fill_(torch.nan), "conv1.weight holds NaN"),
        (lambda w: w["backbone.conv1.weight"].zero_(), "every picture the same embedding"),
    ],
)
def test_bad_weights_write_nothing(damage, cause, tmp_path):
    checkpoint = untrained("default", tiny.overrides("default"))
    damage(checkpoint.weights)
    checkpoint.save(tmp_path / "best.pt")
    with pytest.raises(ModelError, match=cause):
        export_onnx.command(str(tmp_path / "best.pt"))
    assert [path.name for path in tmp_path.iterdir()] == ["best.pt"]


def test_a_sites_calibration_is_not_replaced_unasked(tmp_path):
    plain = Calibration(scores=(0, 0.15, 0.3), lowest_rate=0.05)
    site = SiteFit(mean=(0,) * 16, axes=(), calibration=plain)
    model = small_model().with_manifest(calibration=plain.model_copy(update={"site": site}))
    model.save(tmp_path / "site.onnx")
    with pytest.raises(ModelError, match="calibrated on a site"):
        export_onnx.command(str(tmp_path / "site.pt"))


def test_an_adapted_int8_model_is_not_replaced_unasked(tmp_path):
    (default := ModelFile.load("default")).save(tmp_path / "site.onnx")
    with pytest.raises(ModelError, match="holds an int8 model"):
        export_onnx.command(str(tmp_path / "site.pt"))
    assert (tmp_path / "site.onnx").read_bytes() == default.data


def test_a_bad_path_is_named_and_nothing_is_lost(tmp_path):
    (path := tmp_path / "best.pt").write_bytes(b"PK cut off")
    for cause, ckpt, out in (
        ("no such checkpoint", tmp_path / "bset.pt", None),
        ("cut off", path, None),
        ("would replace the checkpoint", path, path),
        ("must end in .onnx", path, tmp_path / "last.pt"),
        ("is a folder", path, tmp_path),
    ):
        with pytest.raises(ModelError, match=cause):
            export_onnx.command(str(ckpt), out)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"PK cut off"]

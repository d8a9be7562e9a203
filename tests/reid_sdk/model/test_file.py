import json
import os

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk import ReIdentifier
from reid_sdk.errors import ModelError
from reid_sdk.model import NAMED, ModelFile
from reid_sdk.model.manifest import METADATA_KEY
from tests.small_models import small_model
from tests.support import python

SMALL = small_model()


def edited(change):
    graph = SMALL.graph()
    change(graph)
    return graph.SerializeToString()


def with_manifest_text(text):
    return edited(lambda graph: onnx.helper.set_model_props(graph, {METADATA_KEY: text}))


def manifest_with(**changes):
    return with_manifest_text(json.dumps(SMALL.manifest.model_dump() | changes))


def freeze(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1


def move_weights_out(model):
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")


BAD = {
    "empty, cut off": b"",
    "cut off, or not": SMALL.data[:-2000],
    "a checkpoint": b"PK\x03\x04",
    "an OpenVINO model": b'<?xml version="1.0"?>',
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "no reid-sdk manifest; wrap it with reid import": edited(lambda m: m.metadata_props.pop()),
    "uses 'kernels'": edited(lambda m: setattr(m.graph.initializer[0], "name", "renamed")),
    "in other files": edited(move_weights_out),
    r"shapes \[\[1, 3": edited(freeze),
    r"says .*\[0, 99\]": manifest_with(dimension=99),
    r"says \[\[0, 3, 32, 16\], \[0, 16\]\],": manifest_with(matcher=None),
    "needs a newer reid-sdk": manifest_with(format=2),
    "bad manifest: height": manifest_with(height=-1),
    "bad manifest": with_manifest_text("[]"),
    "OpenVINO cannot load it": edited(lambda m: setattr(m.graph.node[1], "op_type", "Unheard")),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_its_cause(cause, tmp_path):
    (tmp_path / "site.onnx").write_bytes(BAD[cause])
    with pytest.raises(ModelError, match=rf"site\.onnx: .*{cause}") as caught:
        ReIdentifier(tmp_path / "site.onnx", device="cpu")
    assert "\n" not in str(caught.value)


@given(st.integers(0, len(SMALL.data) - 1))
def test_a_file_cut_off_anywhere_is_refused(length):
    with pytest.raises(ModelError):
        ModelFile.parse(SMALL.data[:length], "cut")


@pytest.mark.parametrize("name", ["defualt", "site.onnx", "models/site", "nul\0.onnx"])
def test_a_mistyped_name_never_becomes_other_weights(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="give an ONNX file"):
        ReIdentifier(name)


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "video.onnx").touch()
    os.truncate(tmp_path / "video.onnx", 2**31)
    with pytest.raises(ModelError, match="over 2 GB"):
        ModelFile.load(tmp_path / "video.onnx")


def test_a_folder_gives_its_only_model_or_the_usual_name(tmp_path):
    with pytest.raises(ModelError, match="no ONNX file"):
        ModelFile.load(tmp_path)
    SMALL.save(tmp_path / "a.ONNX")
    (tmp_path / "._a.onnx").write_bytes(b"from a Mac")
    assert ModelFile.load(tmp_path).data == SMALL.data
    SMALL.save(tmp_path / "b.onnx")
    with pytest.raises(ModelError, match=r"a\.ONNX, b\.onnx; name one"):
        ModelFile.load(tmp_path)
    SMALL.with_manifest(name="usual").save(tmp_path / "model.onnx")
    assert ModelFile.load(str(tmp_path)).manifest.name == "usual"


def test_a_hub_name_goes_through_the_hubs_own_client(tmp_path):
    """Offline, from a cache laid out as the client leaves it."""
    repository = tmp_path / "models--acme--reid"
    (repository / "refs").mkdir(parents=True)
    for revision, commit, file in (("main", "a" * 40, "model.onnx"), ("v2", "b" * 40, "x/y.onnx")):
        (repository / "refs" / revision).write_text(commit)
        SMALL.with_manifest(name=revision).save(repository / "snapshots" / commit / file)
    script = """
import sys
from reid_sdk.errors import ModelError
from reid_sdk.model import ModelFile
for name in sys.argv[1:]:
    try:
        print(ModelFile.load(name).manifest.name)
    except ModelError as error:
        print(error)
"""
    names = ("hf://acme/reid", "hf://acme/reid@v2/x/y.onnx", "hf://acme/other", "hf://acme")
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    main, other, absent, short = python("-c", script, *names, env=env).stdout.splitlines()
    assert (main, other) == ("main", "v2")
    assert absent.startswith("hf://acme/other: cannot download")
    assert "expected hf://OWNER/NAME" in short


def test_a_new_manifest_keeps_the_network_and_other_metadata():
    changed = SMALL.with_metadata("note", "kept").with_manifest(name="new")
    assert (changed.manifest.name, changed.metadata()["note"]) == ("new", "kept")
    assert changed.graph().graph == SMALL.graph().graph
    assert isinstance(changed.graph(), onnx.ModelProto)


def test_the_bundled_files_are_valid_and_share_a_space():
    models = [ModelFile.load(name) for name in NAMED]
    for model in models:
        onnx.checker.check_model(model.data)
    assert [model.manifest.precision for model in models] == ["int8", "fp16"]
    assert len({model.manifest.space for model in models}) == 1

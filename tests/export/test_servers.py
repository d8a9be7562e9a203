"""What we write for TensorRT, Triton and DeepStream, read back by other people's parsers."""

import numpy as np
import onnxruntime
import pytest
import yaml
from google.protobuf import text_format

from export import deepstream, triton
from export import tensorrt as export_tensorrt
from reid_sdk import ReidError
from reid_sdk.model import ModelFile
from tests.gpu import tensorrt
from tests.small_models import figures, small_model, small_network
from tests.support import missing, python


@pytest.fixture
def small(tmp_path):
    small_model().with_manifest(name="../my 模型", space='a"b\\\n').save(tmp_path / "small.onnx")
    return str(tmp_path / "small.onnx")


def triton_config(path):
    try:
        from tritonclient.grpc import model_config_pb2 as schema
    except (ImportError, RuntimeError):
        missing("tritonclient[grpc] is not installed")
    config = text_format.Parse((path / "config.pbtxt").read_text(), schema.ModelConfig())
    assert {t.data_type for t in (*config.input, *config.output)} == {schema.TYPE_FP32}
    return config


def test_the_bundled_model_becomes_an_engine(tmp_path):
    version = tensorrt().version
    assert version in python("-m", "export.tensorrt", "--out", tmp_path).stdout
    assert (tmp_path / "default-int8.engine").stat().st_size > 1e6


def test_an_engine_stays_inside_its_folder_whatever_the_models_name(small, tmp_path):
    tensorrt()
    export_tensorrt.command(tmp_path / "out", small, precision="fp16")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["my-fp16.engine"]


def test_a_triton_repository_fits_the_schema_and_its_model(small, tmp_path):
    python("-m", "export.triton", "--model", small, "--out", tmp_path / "models", "--batch", 16)
    config = triton_config(tmp_path / "models/reid")
    assert (config.name, config.backend, config.max_batch_size) == ("reid", "onnxruntime", 16)
    assert config.dynamic_batching.max_queue_delay_microseconds > 0
    assert config.parameters["space"].string_value == 'a"b\\\n'
    session = onnxruntime.InferenceSession(
        tmp_path / "models/reid/1/model.onnx", providers=["CPUExecutionProvider"]
    )
    real = [(t.name, t.shape[1:]) for t in (*session.get_inputs(), *session.get_outputs())]
    assert [(t.name, list(t.dims)) for t in (*config.input, *config.output)] == real


def test_triton_can_take_an_engine(small, tmp_path):
    tensorrt()
    triton.command(tmp_path, small, backend="tensorrt", name="people")
    assert triton_config(tmp_path / "people").backend == "tensorrt"
    assert [path.name for path in (tmp_path / "people/1").iterdir()] == ["model.plan"]


def test_a_config_that_was_edited_is_kept(small, tmp_path):
    for _ in range(2):
        triton.command(tmp_path, small)
    (config := tmp_path / "reid/config.pbtxt").write_text("tuned")
    with pytest.raises(ReidError, match=r"config\.pbtxt exists and differs"):
        triton.command(tmp_path, small)
    assert config.read_text() == "tuned"
    triton.command(tmp_path, small, force=True)
    assert "dynamic_batching" in config.read_text()
    with pytest.raises(ReidError, match="--name"):
        triton.command(tmp_path, small, name="../elsewhere")


def test_nvtrackers_preprocessing_gives_our_embeddings(small, tmp_path):
    out = tmp_path / 'a: "b" #é'
    deepstream.command(out, small)
    config = yaml.safe_load((out / deepstream.CONFIG).read_text(encoding="utf-8"))["ReID"]
    assert "enableReAssoc: 1" in (out / deepstream.CONFIG).read_text(encoding="utf-8")
    assert (config["keepAspc"], config["inputOrder"], config["networkMode"]) == (0, 0, 0)
    crops = figures(3, config["inferDims"][1:])
    pixels = crops if config["colorFormat"] else crops[..., ::-1]
    images = config["netScaleFactor"] * (pixels - np.array(config["offsets"]))
    session = onnxruntime.InferenceSession(config["onnxFile"], providers=["CPUExecutionProvider"])
    [found] = session.run(None, {"images": images.transpose(0, 3, 1, 2).astype(np.float32)})
    assert found.shape == (3, config["reidFeatureSize"])
    np.testing.assert_allclose(found, small_network(crops[..., ::-1] / 255)[0], atol=1e-5)


def test_deepstream_gets_the_bundled_model_in_fp16_and_new_weights_a_new_engine(small, tmp_path):
    def section():
        return yaml.safe_load((tmp_path / "ds" / deepstream.CONFIG).read_text())["ReID"]

    python("-m", "export.deepstream", "--out", tmp_path / "ds", "--mounted-at", "/models")
    [file] = (tmp_path / "ds").glob("*.onnx")
    first = section()
    assert (first["networkMode"], first["onnxFile"]) == (1, f"/models/{file.name}")
    assert ModelFile.load(file).manifest.precision == "fp16"
    small_model().with_manifest(name="default").save(tmp_path / "other.onnx")
    deepstream.command(tmp_path / "ds", str(tmp_path / "other.onnx"), force=True)
    assert file.name not in section()["modelEngineFile"]

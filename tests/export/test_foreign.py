"""`reid import`, on small files shaped like those that each toolkit writes."""

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import openvino.opset13 as ops
import pytest
import torch
from onnx.helper import make_node as node

from export import deepstream
from export.foreign import command
from export.tensorrt import build_engine
from reid_sdk import ReIdentifier, ReidError
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import BUNDLED
from tests.gpu import tensorrt
from tests.shortcuts import use_fewer_pictures
from tests.small_models import HEAD, KERNELS, SIZE, figures, graph_of, small_model, small_network
from tests.support import error_of, run_reid
from tests.training.networks.torchreid_osnet import Reference

CROPS = figures(9)
RGB = CROPS[..., ::-1].astype(np.float64)
FED = {  # as each toolkit's own inference code prepares a picture
    "torchreid": (RGB / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "tao": (RGB - [123.675, 116.28, 103.53]) * 0.01735207,
    "fastreid": RGB,
    "intel": RGB[..., ::-1],
}


def foreign(batch=1, opset=11, size=SIZE):
    """The small network with no normalisation, and with `batch` written into a reshape."""
    nodes = [
        node("Conv", ["images", "kernels"], ["sums"], strides=[8, 8], doc_string="/home/them/x.py"),
        node("Relu", ["sums"], ["maps"]),
        node("Reshape", ["maps", "shape"], ["flat"]),
        node("MatMul", ["flat", "head"], ["embeddings"]),
    ]
    constants = {"kernels": KERNELS, "head": HEAD, "shape": [batch, -1] if batch else [-1, 64]}
    batch = batch or "n"
    return graph_of(
        nodes, constants, {"images": [batch, 3, *size]}, {"embeddings": [batch, 16]}, opset
    )


@pytest.fixture
def wrapped(tmp_path):
    def run(graph, preset="torchreid", **options):
        onnx.save(graph, tmp_path / "theirs.onnx")
        command(tmp_path / "theirs.onnx", tmp_path / "ours.onnx", preset, **options)
        return ModelFile.load(tmp_path / "ours.onnx")

    return run


def assert_embeds(model, expected, least=0.99999):
    onnx.checker.check_model(model.data, full_check=True)
    for device in ("cpu", "onnxruntime"):
        assert (ReIdentifier(model, device=device).embed(CROPS) * expected).sum(1).min() > least


@pytest.mark.parametrize(
    ("preset", "batch", "opset"),
    [("torchreid", 0, 12), ("fastreid", 1, 9), ("tao", 16, 14), ("intel", 4, 20)],
)
def test_each_preset_at_any_frozen_batch(wrapped, preset, batch, opset):
    model = wrapped(foreign(batch, opset), preset)
    assert_embeds(model, small_network(FED[preset])[0])
    assert b"/home/them" not in model.data


def test_taos_swin_is_told_by_its_attention_and_gets_its_own_mean_and_std(wrapped, capsys):
    graph = foreign()
    graph.graph.node[-1].output[0] = "logits"
    graph.graph.node.extend(
        [
            node("Softmax", ["logits"], ["attention"]),
            node("ReduceSum", ["attention"], ["one"], axes=[1]),
            node("Mul", ["logits", "one"], ["embeddings"]),
        ]
    )
    assert_embeds(wrapped(graph, "tao"), small_network(RGB / 127.5 - 1)[0])
    assert "Swin" in capsys.readouterr().out


def test_a_class_token_an_expand_and_a_resize_are_freed_too(wrapped):
    nodes = [
        node("Resize", ["x", "", "", "sizes"], ["same"]),
        node("Conv", ["same", "kernels"], ["sums"], strides=[8, 8]),
        node("Reshape", ["sums", "tokens"], ["patches"]),
        node("Concat", ["token", "patches"], ["all"], axis=1),
        node("ReduceMax", ["all", "axes"], ["top"]),
        node("Expand", ["top", "full"], ["spread"]),
        node("Sub", ["all", "spread"], ["centred"]),
        node("Reshape", ["centred", "last"], ["y"]),
    ]
    constants = {"kernels": KERNELS, "token": np.ones((2, 1, 8), np.float32), "axes": [1]}
    constants |= {"sizes": [2, 3, *SIZE], "tokens": [2, -1, 8], "full": [2, 9, 8]}
    constants |= {"last": [2, 72, 1, 1]}
    graph = graph_of(nodes, constants, {"x": [2, 3, *SIZE]}, {"y": [2, 72, 1, 1]})
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    images = FED["torchreid"].transpose(0, 3, 1, 2).astype(np.float32)
    rows = np.array([session.run(None, {"x": [x, x]})[0][0].ravel() for x in images])
    model = wrapped(graph)
    assert_embeds(model, rows / np.linalg.norm(rows, axis=1, keepdims=True))
    tensorrt()
    assert build_engine(model, 8)


def test_fastreids_head_survives_int8(wrapped, crops_folder):
    nodes = [
        node("Conv", ["x", "kernels"], ["sums"], strides=[8, 8]),
        node("Relu", ["sums"], ["maps"]),
        node("GlobalAveragePool", ["maps"], ["mean"]),
        node("Pow", ["mean", "power"], ["pooled"]),
        node("BatchNormalization", ["pooled", "gains", "zeros", "zeros", "gains"], ["neck"]),
        node("Gather", ["neck", "first"], ["row"], axis=2),
        node("Gather", ["row", "first"], ["y"], axis=2),
    ]
    gains = np.arange(1, 9, dtype=np.float32)
    constants = {"kernels": KERNELS, "power": np.float32(0.9), "first": 0}
    constants |= {"gains": gains, "zeros": 0 * gains}
    graph = graph_of(nodes, constants, {"x": [1, 3, *SIZE]}, {"y": [1, 8]}, opset=9)
    rows = small_network(RGB)[1].mean(axis=(2, 3)) ** 0.9 * gains**0.5
    model = wrapped(graph, "fastreid", precision="int8", calibrate=crops_folder)
    assert_embeds(model, rows / np.linalg.norm(rows, axis=1, keepdims=True), 0.99)


def test_a_half_precision_file_with_weights_listed_as_inputs(wrapped):
    graph = foreign()
    for tensor in graph.graph.initializer[:2]:
        half = onnx.numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(onnx.numpy_helper.from_array(half, tensor.name))
        graph.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, half.shape))
    for value in (*graph.graph.input, *graph.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    model = wrapped(graph)
    assert model.manifest.precision == "fp16"
    assert_embeds(model, small_network(FED["torchreid"])[0], 0.999)


def test_the_space_follows_weights_and_preprocessing_and_not_precision(wrapped, crops_folder):
    plain, small = wrapped(foreign()), wrapped(foreign(), precision="int8", calibrate=crops_folder)
    assert_embeds(small, small_network(FED["torchreid"])[0], 0.99)
    assert small.manifest.space == plain.manifest.space
    halves = wrapped(foreign(), mean=(0.5,) * 3, std=(0.5,) * 3)
    assert_embeds(halves, small_network(RGB / 127.5 - 1)[0])
    assert halves.manifest.space != plain.manifest.space


def test_it_searches_at_once_and_identifies_after_calibration(tmp_path, market):
    onnx.save(foreign(), tmp_path / "theirs.onnx", save_as_external_data=True)
    ours = tmp_path / "out/ours.onnx"
    run_reid("import", tmp_path / "theirs.onnx", "--preset", "tao", "--out", ours, "--terms", "MIT")
    with ReIdentifier(ours) as reid:
        assert reid.manifest.provenance.terms == "MIT"
        reid.enroll("ana", CROPS[0])
        assert reid.search(CROPS[0])[0][0].name == "ana"
        with pytest.raises(ReidError, match="reid calibrate"):
            reid.identify(CROPS[0])
    options = "--model", ours, "--data", market, "--out", ours, "--rate", 0.1
    run_reid("calibrate", *options, prepare=use_fewer_pictures)
    assert ReIdentifier(ours).identify(CROPS[0], rate=0.1) == [None]
    deepstream.command(tmp_path / "ds", str(ours))


def intel_network(extra=lambda x: x):
    """One of each operation in person-reidentification-retail-0277 to 0288, with a batch of 1."""
    rng = np.random.default_rng(0)

    def weights(*shape):
        return rng.standard_normal(shape, np.float32)

    images = ops.parameter([1, 3, *SIZE], np.float32)
    x = ops.multiply(
        ops.subtract(ops.gather(images, [2, 1, 0], 1), weights(1, 3, 1, 1)), weights(1)
    )
    x = ops.mvn(x, [2, 3], True, 1e-5, "inside_sqrt")
    x = ops.add(
        ops.convolution(x, weights(8, 3, 3, 3), [2, 2], [1, 1], [1, 1], [1, 1]), weights(1, 8, 1, 1)
    )
    x = ops.max_pool(ops.relu(extra(x)), [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
    x = ops.group_convolution(x, weights(8, 1, 1, 3, 3), [1, 1], [1, 1], [1, 1], [1, 1])
    mean = ops.reduce_mean(x, [2, 3], True)
    gate = ops.mvn(ops.reshape(mean, [0, 2, -1], True), [2], True, 1e-5, "inside_sqrt")
    x = ops.multiply(x, ops.sigmoid(ops.reshape(gate, ops.shape_of(mean), True)))
    lone = ops.mvn(ops.reshape(mean, [0, 8, -1], True), [2], True, 1e-5, "inside_sqrt")
    x = ops.multiply(x, ops.sigmoid(ops.reshape(lone, ops.shape_of(mean), True)))
    x = ops.avg_pool(x, [2, 2], [0, 0], [0, 0], [2, 2], True)
    x = ops.matmul(ops.reshape(x, [1, -1], True), weights(16, 64), False, True)
    return ov.Model(ops.prelu(x, weights(16)), [images])


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_an_open_model_zoo_model_becomes_onnx(tmp_path, precision, crops_folder):
    ov.save_model(intel_network(), tmp_path / "theirs.xml", compress_to_fp16=True)
    calibrate = crops_folder if precision == "int8" else None
    command(tmp_path / "theirs.xml", tmp_path / "ours.onnx", "intel", precision, calibrate)
    theirs = ov.compile_model(tmp_path / "theirs.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    rows = np.vstack([theirs(x[None])[0] for x in FED["intel"].transpose(0, 3, 1, 2)])
    model = ModelFile.load(tmp_path / "ours.onnx")
    least = 0.99999 if precision == "fp32" else 0.99
    assert_embeds(model, rows / np.linalg.norm(rows, axis=1, keepdims=True), least)
    tensorrt()
    assert build_engine(model, 8)


def test_an_open_model_zoo_model_that_cannot_be_converted_is_named(tmp_path):
    ov.save_model(intel_network(ops.erf), tmp_path / "theirs.xml")
    with pytest.raises(ReidError, match="cannot convert Erf"):
        command(tmp_path / "theirs.xml", tmp_path / "ours.onnx", "intel")
    (tmp_path / "theirs.bin").write_bytes(b"cut")
    with pytest.raises(ReidError, match="cut off"):
        command(tmp_path / "theirs.xml", tmp_path / "ours.onnx", "intel")
    (tmp_path / "theirs.bin").unlink()
    with pytest.raises(ReidError, match=r"theirs\.bin, are not beside it"):
        command(tmp_path / "theirs.xml", tmp_path / "ours.onnx", "intel")


def test_what_a_file_leaves_open_is_asked_for(wrapped):
    graph = foreign(0, size=("h", "w"))
    graph.graph.output.append(onnx.helper.make_tensor_value_info("maps", 1, ["n", 8, "y", "x"]))
    for cause, options in (
        ("takes any size", {}),
        ("--output, as one of embeddings, maps", {"size": SIZE}),
        ("not one embedding for each picture", {"size": SIZE, "output": "maps"}),
    ):
        with pytest.raises(ReidError, match=cause):
            wrapped(graph, **options)
    assert_embeds(
        wrapped(graph, "tao", size=SIZE, output="embeddings"), small_network(FED["tao"])[0]
    )


def test_a_file_that_cannot_be_wrapped_writes_nothing(wrapped, tmp_path):
    across = foreign(2, opset=13)  # each picture's result depends on the rest of its batch
    across.graph.node[1].CopyFrom(node("Softmax", ["sums"], ["maps"], axis=0))
    channels_last = graph_of(
        [node("Flatten", ["x"], ["y"])], {}, {"x": [1, 8, 4, 3]}, {"y": [1, 96]}
    )
    for cause, graph, options in (
        ("differs from its source", across, {}),
        (r"not one batch of pictures as \(N, 3, H, W\)", channels_last, {}),
        ("a reid-sdk model already", small_model().graph(), {}),
        ("cut off", onnx.ModelProto(), {}),
        ("takes only 32x16", foreign(), {"size": (256, 128)}),
        ("--std must be above zero", foreign(), {"std": (1, 0, 1)}),
    ):
        with pytest.raises(ReidError, match=cause):
            wrapped(graph, **options)
    theirs = tmp_path / "theirs.onnx"
    assert "other than the original" in error_of(
        "import", theirs, "--preset", "tao", "--out", theirs
    )
    assert list(tmp_path.iterdir()) == [theirs]


def test_an_osnet_checkpoint_needs_no_preset(tmp_path):
    reference = Reference()
    path = reference.save(tmp_path / "model.pth.tar-60")
    command(path, tmp_path / "ours.onnx", size=SIZE, terms="MIT")
    model = ModelFile.load(tmp_path / "ours.onnx")
    manifest = model.manifest
    assert (manifest.name, manifest.size, manifest.provenance.terms) == ("ours", SIZE, "MIT")
    assert_embeds(model, reference(torch.tensor(RGB / 255).float().movedim(3, 1)).numpy())


def test_another_checkpoint_is_answered_with_the_command_that_exports_it(tmp_path):
    torch.save({"model": {"backbone.conv1.weight": torch.ones(2)}}, other := tmp_path / "a b.pth")
    for path, options, cause in (
        (other, {}, "boxmot export --weights '.*a b.pth' .* or .*onnx_export.py"),
        (other, {"preset": "fastreid"}, "that: `python tools/deploy/onnx_export.py"),
        (tmp_path / "a.etlt", {}, "tao model re_identification export"),
        (other, {"mean": (0, 0, 0)}, "are for ONNX files"),
        (BUNDLED / "default.pt", {}, "python -m export.onnx"),
        (tmp_path / "a.onnx", {}, "give --preset"),
    ):
        with pytest.raises(ReidError, match=cause):
            command(path, tmp_path / "ours.onnx", **options)
    assert list(tmp_path.iterdir()) == [other]

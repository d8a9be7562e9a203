from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from export.parity import check_parity, run_model
from export.quantization import calibration_crops, convert_precision
from export.quantization.rounding import round_weights
from export.source import load_source
from reid_sdk.errors import ModelError
from reid_sdk.images import to_model_input
from reid_sdk.model import ModelFile
from tests.small_models import SIZE, figures, small_model, small_network

CROPS = figures(16)


def reference(crops):
    return small_network(crops[..., ::-1] / 255)


def test_parity_passes_the_same_network_and_fails_any_output_that_differs():
    assert check_parity(small_model(), reference) > 0.9999
    for wrong in (
        lambda crops: reference(crops[..., ::-1]),
        lambda crops: [reference(crops)[0], reference(crops)[1][:, ::-1]],
        lambda crops: [reference(crops)[0], reference(crops)[1] * np.nan],
    ):
        with pytest.raises(ModelError, match="differs from its source"):
            check_parity(small_model(), wrong)


@pytest.mark.parametrize("start", ["fp32", "fp16"])
def test_int8_is_symmetric_and_cannot_saturate(start):
    model = convert_precision(convert_precision(small_model(), start), "int8", CROPS)
    assert check_parity(model, reference, CROPS) > 0.995
    graph = model.graph().graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    steps = [node for node in graph.node if node.op_type == "DequantizeLinear"]
    assert len(steps) == 2  # the convolution's input and weights; the head is small
    for node in steps:
        assert values[node.input[2]].dtype == np.int8
        assert not values[node.input[2]].any()
        assert np.abs(values.get(node.input[0], 0)).max() <= 64


@pytest.mark.parametrize("gain", [1.0, 1e5])
def test_fp16_keeps_in_fp32_only_what_would_overflow(gain):
    graph = convert_precision(small_model(gain=gain), "fp16").graph()
    halves = [t for t in graph.graph.initializer if t.data_type == TensorProto.FLOAT16]
    assert ("kernels" in {tensor.name for tensor in halves}) == (gain == 1)
    # NumPy computes in real halves, which a CPU runtime does not.
    found = ReferenceEvaluator(graph).run(None, {"images": to_model_input(CROPS[:2])})[0]
    np.testing.assert_allclose(found, reference(CROPS[:2])[0], atol=5e-3)


@pytest.mark.parametrize(("held", "asked"), [("int8", "fp16"), ("int8", "fp32"), ("fp16", "fp32")])
def test_a_precision_that_is_lost_is_refused(held, asked, tmp_path):
    convert_precision(small_model(), held, CROPS).save(tmp_path / "site.onnx")
    with pytest.raises(ModelError, match=f"site.onnx is {held}, and {asked} cannot be recovered"):
        load_source(str(tmp_path / "site.onnx"), None, asked, None)


def test_int8_needs_pictures_and_nothing_else_takes_them(tmp_path, crops_folder):
    with pytest.raises(ModelError, match="INT8 needs --calibrate"):
        convert_precision(small_model(), "int8")
    with pytest.raises(ModelError, match="needs 8 pictures, and found 0"):
        calibration_crops(tmp_path, SIZE)
    with pytest.raises(ModelError, match="is for --precision int8"):
        load_source("default-fp16", None, None, crops_folder)


def test_the_bundled_name_finds_each_precision(crops_folder):
    assert load_source(None, None, None, None).manifest.precision == "int8"
    half = load_source("default", None, "fp16", None)
    assert half.data == ModelFile.load("default-fp16").data
    again = load_source("default", None, "int8", crops_folder)
    assert again.manifest == half.manifest.model_copy(update={"precision": "int8"})
    assert again.data != ModelFile.load("default").data
    assert check_parity(again, partial(run_model, half)) > 0.97


@given(st.integers(0, 2**32))
def test_rounding_together_moves_outputs_less_than_rounding_each(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((400, 4)) @ rng.standard_normal((4, 24))
    weights = rng.uniform(-64, 64, (32, 24))
    rounded = round_weights(weights, np.cov(inputs.T))
    assert (rounded == rounded.round().clip(-64, 64)).all()
    errors = [np.linalg.norm(inputs @ (w - weights).T) for w in (rounded, weights.round())]
    assert errors[0] < 0.7 * errors[1]
    assert (round_weights(weights, np.eye(24)) == weights.round()).all()

import re

import pytest

from reid_sdk.backends import nvidia
from reid_sdk.cli.doctor import doctor
from reid_sdk.errors import DeviceError, ModelError
from reid_sdk.evaluation.reference import KEY, with_reference
from tests.gpu import simulate_gpu
from tests.small_models import small_model
from tests.support import run_reid


@pytest.fixture
def verify(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("reid_sdk.evaluation.backends.TIMED_SECONDS", 0)

    def run(model):
        model.save(tmp_path / "model.onnx")
        doctor(str(tmp_path), "cpu", verify=True)
        return capsys.readouterr().out

    return run


def test_doctor_describes_the_bundled_model():
    text = run_reid("doctor", "--device", "cpu").stdout
    assert re.search(r"Device +cpu: a test picture embeds", text)
    assert re.search(r"Terms +Research use only", text)


def test_verify_checks_and_times_each_backend(verify):
    text = verify(with_reference(small_model()))
    assert "from the model file" in text
    for name in ("cpu", "onnxruntime"):
        assert re.search(rf"^{name} +(1\.00000|0\.9999\d) +[\d.]+ +\d+ +ok$", text, re.MULTILINE)
    assert ("not run: no NVIDIA GPU" in text) != bool(nvidia.gpus())
    assert "cpu stands in" in verify(small_model())


def test_verify_fails_when_a_backend_gives_other_vectors(verify):
    theirs = with_reference(small_model(gated=True)).metadata()[KEY]
    with pytest.raises(DeviceError, match=r"cpu and.* onnxruntime failed"):
        verify(small_model().with_metadata(KEY, theirs))


@pytest.mark.parametrize("text", ["{", '{"pictures": [], "vectors": ""}'])
def test_damaged_reference_vectors_are_named(verify, text):
    with pytest.raises(ModelError, match="reference"):
        verify(small_model().with_metadata(KEY, text))


def test_doctor_says_why_a_gpu_sits_unused_and_verify_counts_it(
    verify, monkeypatch, tmp_path, capsys
):
    simulate_gpu(monkeypatch, tmp_path / "engines")
    with pytest.raises(DeviceError, match=r"^cuda failed"):
        verify(with_reference(small_model()))
    text = capsys.readouterr().out
    assert "the GPU sits unused" in text
    assert "tensorrt works: choose it with --device tensorrt" in text
    assert re.search(r"cuda: .*onnxruntime-gpu\[cuda,cudnn\]", text)

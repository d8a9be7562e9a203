import re

import pytest

from reid_sdk.backends import installation, nvidia
from reid_sdk.backends.installation import Package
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


FOR_13 = {
    "tensorrt": Package("11.4.0", "tensorrt_cu13==11.4.0"),
    "tensorrt-cu13": Package("11.4.0"),
    "cuda-bindings": Package("13.1.0"),
    "torch": Package("2.14.0", "nvidia-cudnn-cu13==9.20"),
}
FOR_12 = {
    "onnxruntime-gpu": Package("1.23.2", "nvidia-cudnn-cu12~=9.0; extra == 'cudnn'"),
    "nvidia-cudnn-cu12": Package("9.14.0.64"),
}


@pytest.mark.parametrize(
    ("capability", "cuda", "packages", "problem"),
    [
        ((8, 6), 13, FOR_13, None),
        ((7, 5), 12, FOR_12, None),
        ((6, 1), 12, FOR_12 | {"nvidia-cudnn-cu12": Package("9.10.2.21")}, None),
        ((8, 6), 12, FOR_13, "driver 580 .*'cuda-bindings<13', tensorrt-cu12, PyTorch's cu126"),
        ((7, 0), 13, FOR_13, "older than Turing.*--device cuda"),
        ((6, 1), 12, FOR_12, "older than Turing.*nvidia-cudnn-cu12<9.11"),
        ((8, 6), 13, FOR_12 | {"nvidia-cudnn-cu13": Package("9.20")}, "cu13 overwrite.*separate"),
    ],
)
def test_doctor_names_the_cause_and_cure_even_if_the_device_fails(
    capability, cuda, packages, problem, monkeypatch, capsys
):
    monkeypatch.setattr(nvidia, "gpus", lambda: (nvidia.Gpu(0, "Stand-in", capability, cuda),))
    monkeypatch.setattr(installation, "installed_packages", lambda: packages)
    with pytest.raises(DeviceError):
        doctor(device="cuda:1")
    found = re.findall("Problem.*", capsys.readouterr().out)
    assert [bool(re.search(problem or "^$", line)) for line in found] == [True] * bool(problem)

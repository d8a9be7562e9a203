"""The package as a whole: what it imports, what it installs, and what it sends."""

import os
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import python

ROOT = Path(__file__).parent.parent
HEAVY = {"torch", "openvino", "onnxruntime", "tensorrt", "faiss", "trackers", "psycopg", "fastapi"}
# Makes the extras' packages unimportable, as they are on a base install.
BASE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(
    "torch onnxruntime onnxscript av trackers supervision fastapi uvicorn psycopg".split()
))
from reid_sdk.cli import main
main()
"""


def test_importing_the_sdk_loads_no_runtime_and_no_other_package():
    loaded = python("-c", "import sys, reid_sdk; print(*sys.modules)").stdout.split()
    assert not set(loaded) & (HEAVY | {"training", "export", "serving"})


def test_training_loads_no_runtime():
    loaded = python("-c", "import sys, training.pipeline; print(*sys.modules)").stdout.split()
    assert set(loaded) & HEAVY == {"torch"}


def test_a_base_install_lists_every_command_and_names_the_missing_extra(tmp_path):
    assert "train" in python("-c", BASE_INSTALL, "--help").stdout
    train = ("train", "default", "--data", tmp_path, "--out", tmp_path)
    assert "'train' extra" in python("-c", BASE_INSTALL, *train, ok=False).stderr


def test_the_wheel_runs_the_main_job_away_from_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    assert wheel.stat().st_size < 40e6
    assert len(list(site.glob("*/py.typed"))) == 4
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in python("-c", "import reid_sdk; print(reid_sdk.__file__)", **options).stdout
    python("-c", BASE_INSTALL, "demo", **options)
    assert (tmp_path / "reid-demo/sheet.png").exists()


@pytest.mark.parametrize(
    ("system", "machine"),
    [
        ("linux", "x86_64"),
        ("linux", "aarch64"),
        ("darwin", "arm64"),
        ("darwin", "x86_64"),
        ("win32", "AMD64"),
    ],
)
def test_all_extras_together_lock_one_runtime_and_one_opencv(system, machine):
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    place = {"sys_platform": system, "platform_machine": machine}
    names = [r.name for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(place)]
    for family in ("onnxruntime", "opencv"):
        assert sum(name.startswith(family) for name in names) == 1


def test_the_base_install_has_no_torch():
    assert not [line for line in requires("reid-sdk") if "torch" in line and "extra" not in line]

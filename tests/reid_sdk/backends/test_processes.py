"""What shows only in a process of its own."""

import os

import numpy as np

from reid_sdk import ReIdentifier
from reid_sdk.telemetry import OPT_OUTS
from tests.small_models import figures, small_model
from tests.support import python

EMBED = """
import sys, numpy as np
from reid_sdk import ReIdentifier
crops = np.load(sys.argv[1])
np.save(sys.argv[1], [ReIdentifier(n, device="cpu").embed(crops) for n in sys.argv[2:]])
"""
OPEN_AND_DROP = """
import faulthandler, sys, numpy as np
from reid_sdk import ReIdentifier
faulthandler.dump_traceback_later(300, exit=True)
for count in range(40):
    print(len(ReIdentifier(sys.argv[1], device="cpu").embed(np.zeros((count, 32, 16, 3), "u1"))))
"""
BOTH_RUNTIMES = """
import sys, numpy as np
from reid_sdk import ReIdentifier
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and print(event))
for device in ("cpu", "onnxruntime"):
    ReIdentifier(device=device).embed(np.zeros((8, 8, 3), "u1"))
    print(device, "onnx" in sys.modules)
"""


def test_avx2_without_vnni_gives_the_same_matches(tmp_path):
    names, size = ["default", "default-fp16"], ReIdentifier().manifest.size
    crops = np.concatenate([figures(24, size), np.full((1, *size, 3), 255, np.uint8)])
    np.save(tmp_path / "x.npy", crops)
    python("-c", EMBED, tmp_path / "x.npy", *names, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    for name, theirs in zip(names, np.load(tmp_path / "x.npy"), strict=True):
        ours = ReIdentifier(name, device="cpu").embed(crops)
        assert (ours * theirs).sum(axis=1)[:-1].min() > 0.999
        assert list((ours @ theirs.T).argmax(axis=1)) == list(range(len(crops)))


def test_models_can_be_opened_and_dropped_in_a_loop(tmp_path):
    small_model().save(tmp_path / "small.onnx")
    counts = python("-c", OPEN_AND_DROP, tmp_path / "small.onnx").stdout.split()
    assert counts == [str(count) for count in range(40)]


def test_no_runtime_reports_home_and_the_default_one_starts_without_onnx(tmp_path):
    unset = ("CI", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", *OPT_OUTS)
    env = {name: value for name, value in os.environ.items() if name not in unset}
    lines = python("-c", BOTH_RUNTIMES, env=env | {"HOME": str(tmp_path)}).stdout.splitlines()
    assert lines == ["cpu False", "onnxruntime True"]
    assert not list(tmp_path.rglob("*"))

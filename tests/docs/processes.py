"""Each example in a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import re
import runpy
import sys
import time

from reid_sdk.matching import quality
from reid_sdk.model.download import MIRROR
from reid_sdk.video.detectors.named import NamedDetector
from tests.docs.workspace import find_figures

SECONDS = 600
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        __name__,
        "export.checkpoint",
        "matplotlib.backends.backend_agg",
        "matplotlib.figure",
        "onnxscript.optimizer",
        "torch._dynamo",
        "torch.onnx._internal.exporter._compat",
        "trackers",
        "training.pipeline",
    ]
)


class Process:
    """Runs as `python ARGUMENTS` would, where those are a script, or `-m` and a module."""

    def __init__(self, arguments, folder, log):
        self._log = log
        log.touch()
        self._process = CONTEXT.Process(target=_run, args=(arguments, folder, log))
        self._process.start()

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")

    def wait(self):
        self._process.join(SECONDS)
        status = self._process.exitcode
        self.kill()
        assert status == 0, self.output
        return self.output

    def address(self):
        """That of a server, once it listens."""
        deadline = time.monotonic() + SECONDS
        while not (found := re.search(r"http://(127\.0\.0\.1:\d+)\n", self.output)):
            assert self._process.is_alive(), self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(0.05)
        return found[1]

    def kill(self):
        self._process.kill()
        self._process.join()


def _run(arguments, folder, log):
    os.chdir(folder)
    for name in [name for name in os.environ if name.startswith("REID_") and name != MIRROR]:
        del os.environ[name]
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    NamedDetector.__call__ = lambda self, device: find_figures
    quality.STRENGTHS = 2  # a calibration then embeds a third as many pictures
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__")
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")

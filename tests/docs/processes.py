"""Each example in a process of its own, with no detector to download."""

import os
import re
import time

from reid_sdk.model.download import MIRROR
from reid_sdk.video.detectors.named import NamedDetector
from tests import forking
from tests.docs.workspace import find_figures
from tests.forking import SECONDS
from tests.shortcuts import skip_curves, use_fewer_pictures


class Process:
    def __init__(self, arguments, folder, log):
        self._log = log
        self._process = forking.start(arguments, log, log, folder, _prepare)

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")

    def wait(self):
        assert forking.finish(self._process) == 0, self.output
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
        forking.finish(self._process, 0)


def _prepare(monkeypatch):
    for name in [name for name in os.environ if name.startswith("REID_") and name != MIRROR]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(NamedDetector, "__call__", lambda self, device: find_figures)
    use_fewer_pictures(monkeypatch)
    skip_curves(monkeypatch)

"""A server in a process of its own, on a free loopback port."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

from benchmarks.report import ROOT

START_SECONDS = 120


class ServerProcess:
    """Runs `reid serve` with `options`, or else `module`, which must print its address."""

    def __init__(self, *options: object, key: str | None = None, module: str | None = None) -> None:
        command = [module] if module else ["reid_sdk.cli", "serve", "--port", "0"]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("REID_")}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *command, *map(str, options)],
                stdout=log,
                stderr=log,
                cwd=ROOT,
                env=environment | ({"REID_API_KEY": key} if key else {}),
            )
        deadline = time.monotonic() + START_SECONDS
        while not (found := re.search(r"(https?://127\.0\.0\.1:(\d+))\n", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"the server did not start:\n{self.log}")
            time.sleep(0.05)
        self.url, self.port = found[1], int(found[2])

    @property
    def log(self) -> str:
        return self._log.read_text(encoding="utf-8")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

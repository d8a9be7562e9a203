"""Drawn data, and running the product as its user does."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure
from tests import forking

REID = ("-m", "reid_sdk.cli")


def write_figure(path, person, camera=0, shot=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = draw_figure(person, camera, shot, Size(128, 64))
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
    return path


def write_market(root, train=16, test=14):
    def write(folder, person, camera, shot):
        write_figure(
            root / folder / f"{person:04}_c{camera}s1_{shot:06}_00.jpg", person, camera, shot
        )

    for person in range(1, train + test + 1):
        for camera in (1, 2):
            for shot in (0, 1):
                write(
                    "bounding_box_train" if person <= train else "bounding_box_test",
                    person,
                    camera,
                    shot,
                )
        if person > train:
            write("query", person, 1, 9)
    return root


def unit_vectors(count, dimension=256, seed=0):
    rows = np.random.default_rng(seed).standard_normal((count, dimension), np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def python(*arguments, ok=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=forking.SECONDS,
        **options,
    )
    return _checked(done, ok)


def run_fresh(*arguments, **options):
    """The command in a new interpreter, for what happens at its imports or at its exit."""
    return python(*REID, *arguments, **options)


def run_reid(*arguments, ok=True, **options):
    """The command in a process of its own, which `forking.start` makes from these options."""
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "stdout"), Path(folder, "stderr")
        status = forking.finish(forking.start([*REID, *arguments], *logs, **options))
        stdout, stderr = (log.read_text(encoding="utf-8") for log in logs)
    assert status is not None, f"it never ended\n{stdout}{stderr}"
    return _checked(subprocess.CompletedProcess(arguments, status, stdout, stderr), ok)


def _checked(done, ok):
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def error_of(*arguments):
    """The one line that a failing command prints."""
    [line] = run_reid(*arguments, ok=False).stderr.splitlines()
    assert line.startswith("error: ")
    return line


def missing(reason):
    """A part that the tests need is not on this machine. That is a skip, except in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

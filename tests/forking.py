"""Programs in processes of their own, forked from one that has done the slow imports."""

import multiprocessing
import os
import runpy
import sys
import time
from pathlib import Path

import pytest

from tests.shortcuts import compile_networks_once

SECONDS = 600
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload([__name__, "tests.preloaded"])


def start(arguments, stdout, stderr, cwd=None, prepare=None):
    """As `python ARGUMENTS` would, where those are a script, or `-m` and a module.

    Its output is added to the two files. The child first calls `prepare` with a `MonkeyPatch`.
    """
    stdout.touch()
    stderr.touch()
    given = [*map(str, arguments)], (stdout, stderr), cwd or Path.cwd(), dict(os.environ), prepare
    process = CONTEXT.Process(target=_run, args=given)
    process.start()
    return process


def finish(process, seconds=SECONDS):
    """Its status, or None if it had to be killed."""
    try:
        process.join(seconds)
        return process.exitcode
    finally:
        process.kill()
        process.join()


def _run(arguments, logs, cwd, environment, prepare):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for stream, log in zip((sys.stdout, sys.stderr), logs, strict=True):
        with log.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    compile_networks_once(monkeypatch := pytest.MonkeyPatch())
    if prepare:
        prepare(monkeypatch)
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__")
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")

"""How every command runs: our log on standard error, and a user's error as one line."""

from __future__ import annotations

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer

from reid_sdk.errors import ReidError

PACKAGES = ("reid_sdk", "training", "export", "serving")


def new_app(description: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_command(command: Callable[..., Any]) -> None:
    """Run one function as a program, for `python -m`."""
    app = new_app()
    app.command()(command)
    run_app(app)


def run_app(app: typer.Typer) -> None:
    handler = logging.StreamHandler()
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    # As an exception, so that drafts are removed and transactions rolled back.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    atexit.register(_skip_last_collection)
    try:
        app()
    except (ReidError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        raise SystemExit(1) from error


def _skip_last_collection() -> None:
    """Collecting every module takes a fifth of a short command's time."""
    if "triton" not in sys.modules:  # torch may import it, and it would list its objects as leaks
        gc.freeze()


def printable(text: str) -> str:
    """Escape what would break a line, or steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

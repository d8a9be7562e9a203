"""One JSON line for each use of the gallery.

A line holds IDs and counts, and nothing that a client wrote. IDs are never reused, so once a person
is forgotten nothing leads from a line to their name.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import TextIO

from fastapi import Request

log = logging.getLogger(__name__)


class _PrivateFile(WatchedFileHandler):
    def _open(self) -> TextIO:  # type: ignore[override]
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        return os.fdopen(os.open(self.baseFilename, flags, 0o600), "a", encoding="utf-8")


def write_audit_to(path: Path) -> None:
    """Append to a file, in place of standard error. It is made afresh once it is rotated away."""
    log.handlers, log.propagate = [_PrivateFile(path)], False


@contextmanager
def audited(action: str, request: Request) -> Iterator[dict[str, int | list[int]]]:
    """Yield a dict for the line's IDs and counts. An action that fails leaves a line too."""
    facts: dict[str, int | list[int]] = {}
    outcome = "done"
    try:
        yield facts
    except Exception as error:
        outcome = type(error).__name__
        raise
    finally:
        line = {
            "time": datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            "audit": action,
            "client": request.client and request.client.host,
            "outcome": outcome,
        }
        log.info(json.dumps(line | facts))

"""One JSON line for each use of the gallery.

A line holds IDs and counts, and nothing that a client wrote. IDs are never reused, so once a person
is forgotten nothing leads from a line to their name.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from fastapi import Request

from reid_sdk.errors import StoreError

log = logging.getLogger("serving.audit")


class _PrivateFile(logging.Handler):
    """What cannot be written is kept, and written first once it can be."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._unwritten, self._failing = path.absolute(), b"", False
        self._append()

    def emit(self, record: logging.LogRecord) -> None:
        self._unwritten += f"{record.getMessage()}\n".encode()
        self.catch_up()

    def catch_up(self) -> None:
        with self.lock or nullcontext():
            try:
                if self._unwritten:
                    self._append()
            except OSError as error:
                if not self._failing:
                    logging.getLogger("serving").error("%s: %s", self._path, error.strerror)
                self._failing = True
                raise StoreError("the audit log cannot be written") from error
            self._failing = False

    def _append(self) -> None:
        """The file is opened each time, so that it is made afresh once it is rotated away."""
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(descriptor, self._unwritten) :]
        finally:
            os.close(descriptor)


def write_audit_to(path: Path) -> None:
    """Append to a file, in place of standard error."""
    log.handlers, log.propagate = [_PrivateFile(path)], False


def check_audit() -> None:
    """Raise while an earlier line is still unwritten."""
    for handler in log.handlers:
        if isinstance(handler, _PrivateFile):
            handler.catch_up()


@contextmanager
def audited(action: str, request: Request) -> Iterator[dict[str, int | list[int]]]:
    """Yield a dict for the line's IDs and counts. An action that fails leaves a line too."""
    check_audit()
    facts: dict[str, int | list[int]] = {}
    outcome = "done"
    try:
        yield facts
    except Exception as error:
        outcome = type(error).__name__
        raise
    finally:
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "audit": action,
            "client": request.client and request.client.host,
            "outcome": outcome,
        }
        log.info(json.dumps(line | facts))

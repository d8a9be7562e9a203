"""Telling the user why a call that needs the gallery's lock has not returned."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

QUIET = 2.0  # seconds

log = logging.getLogger(__name__)


@contextmanager
def announced_wait(location: str) -> Iterator[None]:
    message = "Waiting for another process to finish with %s."
    timer = threading.Timer(QUIET, log.warning, [message, location])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()

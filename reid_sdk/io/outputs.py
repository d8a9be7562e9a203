"""Writing a command's results without losing a file that is already there."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from reid_sdk.errors import ReidError

log = logging.getLogger(__name__)


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    read = {_identity(Path(path)) for path in inputs if path}
    for path in outputs:
        if path and _identity(path) in read:
            raise ReidError(f"{path}: it is being read, so write to another name")


def set_aside(spool: Path) -> None:
    """Move what a killed run left to a free name."""
    if spool.is_file() and spool.stat().st_size:
        names = (spool.with_name(f"{spool.name}.{number}") for number in count(1))
        kept = spool.rename(next(name for name in names if not name.exists()))
        log.warning("An earlier run left %r, which is kept as %r.", str(spool), str(kept))


def _identity(path: Path) -> object:
    """The same for two names of one file, as on a disk that ignores case."""
    try:
        found = path.stat()
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino

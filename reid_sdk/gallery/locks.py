"""A lock that one process holds at a time, and that the system frees when its holder dies."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def try_lock(path: Path) -> Iterator[Callable[[], bool] | None]:
    """Yield None if another has the lock, or else a check that it is still held.

    The file is there only while it is held, or until the next holder after a crash.
    """
    while True:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as file:
            if not _lock(file.fileno()):
                yield None
                return

            def is_held() -> bool:
                with suppress(FileNotFoundError):
                    return os.path.samestat(os.fstat(file.fileno()), path.stat())
                return False

            if is_held():  # or its last holder removed it between our opening and our locking
                try:
                    yield is_held
                finally:
                    if is_held():
                        with suppress(PermissionError):  # Windows keeps a file that is open
                            path.unlink()
                return


def _lock(descriptor: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False

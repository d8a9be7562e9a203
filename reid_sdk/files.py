"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_sdk.errors import ReidError


@contextmanager
def replacing(target: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a path to write to. It becomes `target` only if the block ends without an error.

    A `private` file, as any is that shows who was where, can be read by its owner alone.
    """
    draft = target.with_name(f".{target.stem[:40]}.draft-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if private:
                draft.touch(0o600)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ReidError(f"cannot write {target}: {error.strerror or error}") from error

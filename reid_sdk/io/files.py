"""Writing a file whole or not at all."""

from __future__ import annotations

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_sdk.errors import ReidError


def draft_of(target: Path, tag: str) -> Path:
    return target.with_name(f".{target.stem[:40]}.draft-{tag}{target.suffix}")


def drafts_of(target: Path) -> list[Path]:
    """The drafts of `target` that exist, and files named after them, such as SQLite's journal."""
    before, after = map(glob.escape, draft_of(target, "\0").name.split("\0"))
    return list(target.parent.glob(f"{before}{'[0-9a-f]' * 12}{after}*"))


@contextmanager
def replacing(target: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a path to write to. It becomes `target` only if the block ends without an error.

    A `private` file, as any is that shows who was where, can be read by its owner alone.
    """
    draft = draft_of(target, uuid.uuid4().hex[:12])
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise ReidError(f"cannot write {target}: it is a pipe or a device, so name a file")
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

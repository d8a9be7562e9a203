"""Writing a model together with the config file that a server reads."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from reid_sdk.errors import ReidError
from reid_sdk.io.files import replacing


def write_bundle(files: dict[Path, bytes], *, force: bool) -> None:
    """People tune configs by hand, so a file that differs is kept unless `force`."""
    for path, data in files.items():
        if not force and path.exists() and path.read_bytes() != data:
            raise ReidError(f"{path} exists and differs: pass --force to replace it")
    with ExitStack() as drafts:
        for path, data in files.items():
            drafts.enter_context(replacing(path)).write_bytes(data)
    for path in files:
        print(f"Wrote {path}")

"""Saying which extra to install when an optional dependency is missing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from reid_sdk.errors import ReidError


@contextmanager
def needs_extra(extra: str, error_type: type[ReidError] = ReidError) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise error_type(
            f"{error.name} is not installed: install reid-sdk's '{extra}' extra, "
            f"as in pip install '.[{extra}]' from its checkout"
        ) from error

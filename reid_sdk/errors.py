"""The errors that a user can cause. Each message names the item and the cause, on one line."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ReidError(Exception):
    """Base of every error that a user can cause."""


class ImageError(ReidError):
    """A picture, frame or box that cannot be used."""


class ModelError(ReidError):
    """A model file or checkpoint that cannot be read, written or trusted."""


class DeviceError(ReidError):
    """A device that this machine cannot run on."""


class GalleryError(ReidError):
    """A gallery that cannot be opened, or a change that it refuses."""


class UnknownPersonError(GalleryError):
    """A name or ID that the gallery does not hold."""


class UnknownEntryError(GalleryError):
    """An entry that the gallery does not hold."""


class ClaimError(GalleryError):
    """A write about a file that another process may have taken over."""


class StoreError(GalleryError):
    """The gallery's database failed: it is unreachable, full, locked or damaged."""


class DatasetError(ReidError):
    """A dataset or table that cannot be read or trained on."""


def summarise(error: ValidationError) -> str:
    """Put pydantic's findings on one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, found["loc"])), found["msg"]]))
        for found in error.errors()
    )


def one_line(reason: object) -> str:
    """A library's message, fit to be part of ours."""
    return " ".join(str(reason).split())

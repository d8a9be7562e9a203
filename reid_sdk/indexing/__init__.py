"""Putting crops and recordings into a gallery."""

from reid_sdk.indexing.crops import IndexReport, describe, index_images

__all__ = ["IndexReport", "describe", "index_images"]

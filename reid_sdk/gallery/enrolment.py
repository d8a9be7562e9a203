"""The entries that enrolling makes, wherever the pictures came from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from reid_sdk.errors import ImageError
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.records import Box, NewEntry, Time
from reid_sdk.images import encode_jpeg, encode_png


class Embedded(NamedTuple):
    crop: np.ndarray  # BGR, at the model's size
    vector: np.ndarray
    feature_map: np.ndarray | None
    source: str | None = None
    box: Box | None = None


def enrolled_entries(
    pictures: Iterable[Embedded], camera: str | None, time: Time | None, *, keep_pictures: bool
) -> list[NewEntry]:
    entries = [
        NewEntry(
            picture.vector,
            camera=camera,
            time=time,
            source=picture.source,
            box=picture.box,
            thumbnail=encode_jpeg(picture.crop) if keep_pictures else None,
            crop=encode_png(picture.crop) if keep_pictures else None,
            feature_map=picture.feature_map,
            digest=digest(picture.crop),
        )
        for picture in pictures
    ]
    if not entries:
        raise ImageError("enrolling needs at least one picture")
    return entries

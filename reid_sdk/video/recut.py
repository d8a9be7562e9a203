"""Cutting indexed appearances out of their recordings again, for another model to embed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from reid_sdk.gallery import Entry
from reid_sdk.images import cut_boxes
from reid_sdk.video.files import frames_at
from reid_sdk.video.frames import VideoError


def recut(entries: Sequence[Entry]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the ID and best BGR crop of each entry whose recording can still be read."""
    wanted: dict[str, dict[float, list[Entry]]] = {}
    for entry in entries:
        if entry.source and entry.offset is not None and entry.box:
            wanted.setdefault(entry.source, {}).setdefault(entry.offset, []).append(entry)
    for source, by_offset in wanted.items():
        with suppress(VideoError):
            for offset, picture in frames_at(Path(source), sorted(by_offset)):
                own = by_offset[offset]
                crops = cut_boxes(picture, [entry.box for entry in own if entry.box])
                for entry, crop in zip(own, crops, strict=True):
                    if crop is not None:
                        yield entry.entry, crop.copy()

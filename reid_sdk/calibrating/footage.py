"""A site's people from its indexed recordings, with no labels.

The identity engine may split one person in two. So two people count as strangers only if one
camera saw them at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from reid_sdk.calibrating.site import SitePeople
from reid_sdk.datasets import Sample
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.models import extract_pictures
from reid_sdk.gallery import Entry, Filter, Gallery
from reid_sdk.gallery.exclusion import seen_together
from reid_sdk.images import resize
from reid_sdk.indexing import describe
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.video.crops import extract_crops

MOST_APPEARANCES, MOST_CROPS, CROPS_EACH = 2_048, 2_048, 24  # the last is for an appearance


def people_in_footage(reid: ReIdentifier, gallery: Gallery) -> SitePeople:
    """Those of `gallery`'s recordings, embedded by `reid`. Their files must still be there."""
    entries = gallery.entries(Filter(kinds=["indexed"]))
    entries = [e for e in entries if e.person and e.source and e.first is not None]
    entries = entries[-MOST_APPEARANCES:]
    pairs = list(_seen_at_once(entries))
    if not pairs:
        raise DatasetError("calibration needs footage in which a camera sees two people at once")
    known = {person for pair in pairs for person in pair}
    entries = [entry for entry in entries if entry.person in known]
    found = [(entry, resize(crop, reid.manifest.size)) for entry, crop in _crops(gallery, entries)]
    if not found:
        raise DatasetError("the indexed recordings have moved or changed: index them again")
    samples = [Sample(Path(e.source or ""), str(e.person), e.camera or e.source) for e, _ in found]
    places = {int(name): at for at, name in enumerate(sorted({str(e.person) for e, _ in found}))}
    apart = np.zeros((len(places), len(places)), bool)
    for one, other in pairs:
        if one in places and other in places:
            apart[places[one], places[other]] = True
    crops = [crop for _, crop in found]
    return SitePeople(samples, extract_pictures(reid.embedder, crops), crops, apart | apart.T)


def _seen_at_once(entries: list[Entry]) -> Iterator[tuple[int, int]]:
    for one, other in combinations(entries, 2):
        if one.person != other.person and seen_together(one, other):
            yield one.person or 0, other.person or 0


def _crops(gallery: Gallery, entries: list[Entry]) -> Iterator[tuple[Entry, np.ndarray]]:
    """An even sample of the crops that each appearance pooled, in each recording's time order."""
    each = min(CROPS_EACH, max(2, MOST_CROPS // len(entries)))
    by_source = defaultdict[str, list](list)
    for entry in entries:
        rows = gallery.pooled(entry.entry)
        chosen = np.linspace(0, len(rows) - 1, min(each, len(rows))).astype(int)
        by_source[entry.source or ""] += [(entry, row) for row in rows[chosen]]
    for path, held in gallery.sources(by_source).items():
        if by_source[path] and Path(path).exists() and describe(Path(path)).is_file(held):
            owners, places = zip(*by_source[path], strict=True)
            for at, crop in extract_crops(Path(path), np.array(places), held.frame_rate):
                yield owners[at], crop

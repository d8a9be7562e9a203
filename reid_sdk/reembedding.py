"""Moving a gallery to another model, in one transaction that keeps every ID."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid_sdk.embedder import Embedder
from reid_sdk.errors import GalleryError
from reid_sdk.extras import needs_extra
from reid_sdk.gallery import Entry, Source, conversion, reads, writes
from reid_sdk.gallery.connection import Connection, Location
from reid_sdk.gallery.conversion import Embedding
from reid_sdk.gallery.store import Session
from reid_sdk.images import Image, decode
from reid_sdk.indexing import describe
from reid_sdk.matching.pooling import pool_views
from reid_sdk.model import ModelFile
from reid_sdk.video.crops import extract_crops, stretch_of
from reid_sdk.video.frames import VideoError

ENTRIES_AT_ONCE = 512
SAME_PICTURE = 0.98  # the least cosine, by the old model, between a file now and when it was added

log = logging.getLogger(__name__)


class Reembedded(NamedTuple):
    kept: int
    dropped: int


def reembed(
    gallery: Location,
    model: str | os.PathLike[str],
    *,
    drop_missing: bool = False,
    device: str = "auto",
    progress: Callable[[int], object] = lambda entries: None,
) -> Reembedded:
    """Embed every entry again, from its recording, its kept crop or its picture file.

    If any has none, nothing changes unless `drop_missing`. Whoever has the gallery open on the
    old model gets an error from then on.
    """
    new = ModelFile.load(model)
    with (
        closing(Connection(gallery, None, create=False)) as connection,
        closing(Embedder(connection.model, device)) as before,
        closing(Embedder(new, device)) as after,
    ):
        with connection.writing() as session:
            connection.store.check_owner(session)
            if not drop_missing:
                _refuse(_missing_sources(session))
            missing: dict[int, str | None] = {}  # each entry's source
            for page in _pages(session):
                embeddings = dict(_from_recordings(session, page, after))
                rest = [entry for entry in page if entry.entry not in embeddings]
                embeddings.update(_from_pictures(_pictures(session, rest, before), after))
                conversion.replace_embeddings(session, new, embeddings)
                missing |= {e.entry: e.source for e in rest if e.entry not in embeddings}
                progress(len(page))
            if not drop_missing:
                _refuse(Counter(missing.values()))
            named = reads.named_people(session, None, reads.LAST_ID)
            writes.remove_entries(session, connection.store.index, [*missing], erase=False)
            if gone := named - reads.named_people(session, None, reads.LAST_ID):
                log.warning("%d named people had only dropped entries, and are gone too.", gone)
            conversion.adopt_model(session, connection.store.index, new)
            result = Reembedded(reads.state(session).entries, len(missing))
            if unpooled := conversion.without_pooled(session):
                log.warning(
                    "%d appearances do not record the crops that they pooled, so each is now its "
                    "best crop alone. Their recordings would match better in a new gallery.",
                    unpooled,
                )
        connection.model = new
        connection.finish_erasing()
    return result


def _refuse(missing: Counter[str | None]) -> None:
    """`missing` counts the entries that cannot be embedded again, by source."""
    causes = []
    if unsourced := missing.pop(None, 0):
        causes.append(
            f"{unsourced} entries have no kept crop and no source file, as tracked ones have none."
        )
    if missing:
        causes.append(
            f"{missing.total()} entries have no kept crop, and their source file is gone or has "
            f"changed, such as {next(iter(missing))!r}. Restore the files or, if they were moved, "
            "run reid index on their new place."
        )
    if causes:
        raise GalleryError(
            f"{' '.join(causes)} Nothing was changed. To erase those entries, add --drop-missing"
        )


def _missing_sources(session: Session) -> Counter[str | None]:
    """A quick count, before any work. Files that have changed show up only later."""
    counts = conversion.without_crops(session).items()
    return Counter({path: count for path, count in counts if not path or not Path(path).exists()})


def _pages(session: Session) -> Iterator[list[Entry]]:
    after = 0
    while page := reads.entries(session, None, after, ENTRIES_AT_ONCE):
        yield page
        after = page[-1].entry


def _pictures(session: Session, page: list[Entry], before: Embedder) -> dict[int, Image]:
    """A path may hold another picture by now, so it counts only if it still embeds as it did."""
    kept = reads.blobs(session, "pictures", "crop", [e.entry for e in page])
    crops = {entry: decode(crop) for entry, crop in kept.items()}
    pictures: dict[int, Image] = {**crops}
    rest = [entry for entry in page if entry.entry not in pictures]
    files = {e.entry: e.source for e in rest if e.source and e.offset is None}
    ids = list(files)
    for batch in before.batches(list(files.values()), keep_going=True):
        own = ids[batch.rows]
        cosines = np.einsum("ij,ij->i", batch.vectors, reads.vectors(session, own))
        for at, entry in enumerate(own):
            if at not in batch.failures and cosines[at] >= SAME_PICTURE:
                pictures[entry], crops[entry] = files[entry], batch.crops[at]
    conversion.keep_digests(session, crops)
    return pictures


def _from_pictures(pictures: dict[int, Image], after: Embedder) -> Iterator[tuple[int, Embedding]]:
    ids = list(pictures)
    for batch in after.batches(list(pictures.values())):
        for at, entry in enumerate(ids[batch.rows]):
            yield entry, Embedding(batch.vectors[at], batch.feature_map(at))


def _from_recordings(
    session: Session, page: list[Entry], after: Embedder
) -> Iterator[tuple[int, Embedding]]:
    by_source: dict[str, list[Entry]] = {}
    for entry in page:
        if entry.source and entry.offset is not None and entry.box:
            by_source.setdefault(entry.source, []).append(entry)
    pooled = reads.box_rows(session, "pooled", [entry.entry for entry in page])
    for path, held in reads.sources(session, by_source).items():
        if Path(path).exists() and describe(Path(path)).is_file(held):
            with needs_extra("video"):  # or every recording would count as missing
                import av  # noqa: F401
            try:
                yield from _pool(held, by_source[path], pooled, after)
            except VideoError as error:
                log.warning("A recording counts as missing: %r", str(error))


def _pool(
    file: Source, entries: list[Entry], pooled: dict[int, np.ndarray], after: Embedder
) -> Iterator[tuple[int, Embedding]]:
    """Each appearance that has all its crops still, pooled with the weights that they had."""
    # An entry's first row is its best crop: that gives the feature map, and is all of format 1.
    parts = [
        np.vstack([[e.offset, *(e.box or ()), e.entry not in pooled], *pooled.get(e.entry, ())])
        for e in entries
    ]
    path = Path(file.path)
    if old := [part for e, part in zip(entries, parts, strict=True) if e.first is None]:
        stretch = stretch_of(path, file.frame_rate) * 2
        for part in old:  # format 1 has no spans, and has boxes in the pixels that the file stores
            part[:, 1:5] *= stretch
    owners = [(at, row) for at, part in enumerate(parts) for row in range(len(part))]
    taken: list[tuple[int, int]] = []
    vectors, maps = defaultdict[int, dict[int, np.ndarray]](dict), dict[int, np.ndarray | None]()

    def crops() -> Iterator[np.ndarray]:
        for place, crop in extract_crops(path, np.vstack(parts), file.frame_rate):
            taken.append(owners[place])
            yield crop

    # Crops come in time order, so only those of the appearances in view at once are held.
    for batch in after.batches(crops()):
        for place, (at, row) in enumerate(taken[batch.rows]):
            vectors[at][row] = batch.vectors[place]
            if row == 0:
                maps[at] = batch.feature_map(place)
            if len(vectors[at]) == len(parts[at]):
                own = np.array([vector for _, vector in sorted(vectors.pop(at).items())])
                if (new := _pooled(entries[at], parts[at], own, maps.pop(at))).vector.any():
                    yield entries[at].entry, new


def _pooled(
    entry: Entry, places: np.ndarray, vectors: np.ndarray, feature_map: np.ndarray | None
) -> Embedding:
    offsets, weights = places[:, 0], places[:, 5]
    mean = weights @ vectors / (weights.sum() or 1)
    new = Embedding(mean, feature_map, agreement=min(1.0, float(np.linalg.norm(mean))))
    if len(places) == 1:
        return new
    return new._replace(crops=entry.crops, views=pool_views(offsets, weights, vectors))

"""The search for one person, which improves as its matches are confirmed and rejected."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from reid_sdk.errors import ReidError, UnknownEntryError
from reid_sdk.gallery import Entry, Filter, Gallery, Match, checks
from reid_sdk.gallery.person_query import PersonQuery
from reid_sdk.images import Images
from reid_sdk.investigation.ranking import away_from, best_of_other_cameras, not_beside
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.matching.person_verdicts import PersonVerdicts
from reid_sdk.matching.pooling import pool_query
from reid_sdk.reidentifier import ReIdentifier

RESCORED = 200  # the nearest entries, at least, that rejections put in a new order


class Inquiry(PersonQuery):
    """`embeddings` are of the person's pictures, and `confirmed` are entries that show them.

    These make one query. `rejected` entries, unless erased since, lower the scores of those like
    them. The other arguments are those of `Gallery.search`.
    """

    def __init__(
        self,
        gallery: Gallery,
        embeddings: np.ndarray | None = None,
        *,
        confirmed: Collection[int] = (),
        rejected: Collection[int] = (),
        maps: np.ndarray | None = None,
        camera: str | None = None,
        rerank: bool = False,
        exact: bool = False,
        rate: float = DEFAULT_RATE,
    ) -> None:
        self._confirmed = {*checks.ids(confirmed, "an entry")}
        self._rejected = {*checks.ids(rejected, "an entry")}
        if both := self._confirmed & self._rejected:
            raise ReidError(f"entry {min(both)} is both confirmed and rejected")
        query, maps, lengths = with_entries(gallery, embeddings, maps, sorted(self._confirmed))
        if not len(query):
            raise ReidError("give a picture or an entry of the person")
        agreement = float(lengths[0])
        if len(query) > 1:
            query, agreement = pool_query(query * lengths[:, None], has_maps=maps is not None)
        super().__init__(gallery, query, camera, rerank, rate, maps, exact, agreement)
        self._query = checks.unit_rows(query, query.shape[1])[0]
        # A matcher's scores are not cosines, so there a rejection only leaves its entry out.
        self._unlike = _mean_of(gallery, self._rejected) if maps is None else None

    def matches(
        self, k: int = 10, where: Filter | None = None, *, each_camera: int = 0
    ) -> list[Match]:
        """The `k` best that have no mark yet, and then any more of each camera's best so many."""
        best = partial(self._best, leave_out=self._confirmed)
        found = best(checks.count(k, "k", self._most), where)
        if each_camera and len(found) == k:
            found += best_of_other_cameras(self.gallery, best, found, where, each_camera)
        return not_beside([*map(self.gallery.entry, self._confirmed)], found)

    def _leading(self, k: int, where: Filter | None) -> list[Match]:
        """For `sightings`, where whatever is confirmed is confident and comes first."""
        found = self._best(k, where)
        sure = [m for m in found if m.entry in self._confirmed]
        rest = [m for m in found if m.entry not in self._confirmed]
        return [replace(m, confident=True, reason=None) for m in sure] + rest

    def _verdicts(self, where: Filter | None) -> PersonVerdicts:
        others = {entry.person for entry in _held(self.gallery, self._rejected)}
        held = _held(self.gallery, self._confirmed)
        own: PersonVerdicts = {entry.person: "confident" for entry in held if entry.person}
        judged = super()._verdicts(where).items()
        return own | {who: verdict for who, verdict in judged if who not in others} | own

    def _best(self, k: int, where: Filter | None, leave_out: Collection[int] = ()) -> list[Match]:
        marked = {*leave_out, *self._rejected}
        depth = k if self._unlike is None else max(RESCORED, 2 * k)
        found = super()._leading(min(depth + len(marked), self._most), where)
        found = [match for match in found if match.entry not in marked]
        if self._unlike is not None:
            held = self.gallery.held_vectors([match.entry for match in found])
            found = [match for match in found if match.entry in held]  # some may just have expired
            vectors = np.reshape([held[match.entry] for match in found], (-1, len(self._query)))
            found = away_from(self._unlike, self._query, found, vectors)
        return found[:k]


def features_of(reid: ReIdentifier, crops: Images) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The `embeddings` and `maps` for an `Inquiry`. Unlike `embed`, it refuses a whole scene."""
    return next(reid.embedder.features(crops, "bgr", sys.maxsize), (None, None))


def with_entries(
    gallery: Gallery, embeddings: np.ndarray | None, maps: np.ndarray | None, entries: Sequence[int]
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Pictures' features and then entries', with each one's `agreement`.

    An appearance is a mean of crops, and without that strangers would score too well against it.
    """
    manifest = gallery.model.manifest
    own = checks.unit_rows([] if embeddings is None else embeddings, manifest.dimension)
    lengths = [1.0] * len(own) + [gallery.entry(entry).agreement or 1 for entry in entries]
    if entries and manifest.matcher:
        maps = np.stack([*(() if maps is None else maps), *map(gallery.feature_map, entries)])
    return np.vstack([own, gallery.vectors(entries)]), maps, np.array(lengths, np.float32)


def _mean_of(gallery: Gallery, entries: Collection[int]) -> np.ndarray | None:
    held = gallery.held_vectors(entries) if entries else {}
    return np.mean([held[entry] for entry in sorted(held)], axis=0) if held else None


def _held(gallery: Gallery, entries: Collection[int]) -> list[Entry]:
    held = []
    for entry in sorted(entries):
        with suppress(UnknownEntryError):
            held.append(gallery.entry(entry))
    return held

"""One person's query, with its options, to put to a gallery as often as an answer takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.gallery.records import Filter, Match
from reid_sdk.gallery.search import MAX_K, most_matches
from reid_sdk.gallery.sightings import Sightings, find_sightings
from reid_sdk.matching.person_verdicts import PersonVerdicts

if TYPE_CHECKING:
    from reid_sdk.gallery.gallery import Gallery


@dataclass(eq=False)
class PersonQuery:
    """The fields are the arguments of `Gallery.search`."""

    gallery: Gallery
    embedding: ArrayLike
    camera: str | None
    rerank: bool
    rate: float
    maps: np.ndarray | None
    exact: bool
    agreement: float

    def sightings(self, where: Filter | None = None, limit: int = MAX_K) -> Sightings:
        """Every appearance of whoever matches confidently, in time order."""
        return find_sightings(self._leading, self._verdicts(where), where, min(limit, self._most))

    @property
    def _most(self) -> int:
        return most_matches(rerank=self.rerank)

    def _leading(self, k: int, where: Filter | None) -> list[Match]:
        return self.gallery.search(
            self.embedding,
            k,
            camera=self.camera,
            where=where,
            rerank=self.rerank,
            rate=self.rate,
            maps=self.maps,
            exact=self.exact,
            agreement=self.agreement,
        )[0]

    def _verdicts(self, where: Filter | None) -> PersonVerdicts:
        return self.gallery.judge_people(
            self.embedding, where=where, rate=self.rate, agreement=self.agreement
        )

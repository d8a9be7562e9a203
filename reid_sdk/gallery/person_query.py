"""One person's query, with its options, to put to a gallery as often as an answer takes."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.gallery.records import Filter, Match
from reid_sdk.gallery.search import MAX_K, most_matches
from reid_sdk.gallery.sightings import Sightings, find_sightings
from reid_sdk.gallery.verdicts import ONE_ENTRY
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
        verdicts = self._verdicts(where)
        best = self._leading if "confident" in verdicts.values() else partial(self._wary, verdicts)
        return find_sightings(best, verdicts, where, min(limit, self._most))

    def _wary(self, verdicts: PersonVerdicts, k: int, where: Filter | None) -> list[Match]:
        """Judging people used up the rate, so an entry of one who failed faces a higher bar."""
        found = self._leading(k, where)
        doubted = {m.entry for m in found if m.confident and not m.name and m.person in verdicts}
        if not doubted or not (calibration := self.gallery.model.manifest.calibration):
            return found
        stricter = copy(self)
        stricter.rate = max(ONE_ENTRY * self.rate, calibration.lowest_rate)
        again = {m.entry: m for m in stricter._leading(k, where) if m.entry in doubted}
        return [again.get(match.entry, match) for match in found]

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

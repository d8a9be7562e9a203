"""What the judge of strangers needs of a gallery as a whole. None of it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.store import Session, State
from reid_sdk.matching.nearest import unit
from reid_sdk.matching.open_set import MOST_PEOPLE

TEMPLATE = 32  # a person's latest entries
MOST_TEMPLATES = 4_096


class Template(NamedTuple):
    vector: np.ndarray  # the mean of a person's entries, at unit length
    entries: int


class Cohorts:
    """Each answer is kept until the gallery or the filter changes."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._key: tuple[State, object] | None = None
        self._templates: dict[int, Template] = {}
        self._people: int | None = None

    def follow(self, session: Session, state: State, where: Filter | None) -> None:
        if self._key != (key := (state, reads.conditions(session, where))):
            self.clear()
        self._key, self._where = key, where

    def named_people(self, session: Session) -> int:
        if self._people is None:
            self._people = reads.named_people(session, self._where, MOST_PEOPLE)
        return self._people

    def templates(self, session: Session, people: Sequence[int]) -> list[Template]:
        if len(self._templates) > MOST_TEMPLATES:
            self._templates.clear()
        new = [person for person in people if person not in self._templates]
        if own := [reads.latest_entries(session, one, self._where, TEMPLATE) for one in new]:
            vectors = reads.vectors(session, [entry for ids in own for entry in ids])
            parts = np.split(vectors, np.cumsum([len(ids) for ids in own])[:-1])
            for person, part in zip(new, parts, strict=True):
                self._templates[person] = Template(unit(part.mean(axis=0)), len(part))
        return [self._templates[person] for person in people]

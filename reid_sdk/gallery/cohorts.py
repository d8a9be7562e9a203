"""What the judge of strangers needs of a gallery as a whole. None of it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.records import Filter
from reid_sdk.gallery.store import Session, State
from reid_sdk.matching.open_set import MOST_PEOPLE

TEMPLATE = 32  # a person's latest entries
MOST_TEMPLATES = 4_096


class Template(NamedTuple):
    mean: np.ndarray  # of a person's crops, and so shorter the more they differ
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
            ids, crops, agreements = zip(*(row for rows in own for row in rows), strict=True)
            means = reads.vectors(session, ids) * np.array(agreements, np.float32)[:, None]
            weights, end = np.sqrt(crops, dtype=np.float32), 0  # one appearance's crops are alike
            for person, rows in zip(new, own, strict=True):
                part = slice(end, end := end + len(rows))
                mean = weights[part] @ means[part] / weights[part].sum()
                self._templates[person] = Template(mean, len(rows))
        return [self._templates[person] for person in people]

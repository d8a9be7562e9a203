"""What every dataset reader returns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reid_sdk.io.labels import tidy

WHOLE_NUMBER = re.compile(r"(\d{1,100})(?:[.,]0+)?")


class Sample(NamedTuple):
    path: Path
    person: str | None  # None is a distractor, who matches nobody
    camera: str | None  # None is unknown


def label(text: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, so all three are one label."""
    number = WHOLE_NUMBER.fullmatch(text := tidy(text))
    return str(int(number[1])) if number else text


def single_camera(samples: Sequence[Sample]) -> bool:
    """Whether no two cameras are named, so that matching across cameras cannot be scored."""
    return len({sample.camera for sample in samples} - {None}) < 2


@dataclass(frozen=True)
class Dataset:
    """Pictures with no stated part are in `train`."""

    train: list[Sample] = field(default_factory=list)
    query: list[Sample] = field(default_factory=list)
    gallery: list[Sample] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.train) + len(self.query) + len(self.gallery)

    def test_split(self) -> tuple[list[Sample], list[Sample]]:
        """Queries and gallery. With no stated split, each picture queries all the others."""
        if self.query:
            return self.query, self.gallery
        everything = self.gallery or self.train
        return everything, everything

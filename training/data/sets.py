"""Several labelled sets mixed into one, with people held out for validation."""

from __future__ import annotations

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_sdk.datasets import Sample, read_dataset, single_camera
from reid_sdk.errors import DatasetError

log = logging.getLogger(__name__)

MOST_VALIDATED = 8_192  # pictures


@dataclass(frozen=True)
class Identities:
    """Labelled pictures, with people numbered from 0 across all sets."""

    samples: list[Sample]
    labels: np.ndarray  # (pictures,) the number of each picture's person
    rows: list[np.ndarray]  # for each person, the numbers of their pictures
    sets: np.ndarray  # (people,) each person's place in `set_names`
    set_names: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def fingerprint(self) -> str:
        """Changes with the pictures' names or labels, but not when their folder moves."""
        listing = [(s.path.name, s.person, s.camera) for s in self.samples]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()


def read_sets(
    paths: Sequence[Path], validation_share: float, validation_limit: int, seed: int
) -> tuple[Identities, Identities]:
    """Return the people to train on, and those to validate on. Each set numbers its own people."""
    names = set_names(paths)
    people = _read_all(names, paths)
    for number, name in enumerate(names):
        if single_camera([s for own, pictures in people if own == number for s in pictures]):
            log.warning(
                "%s has one camera, or names none. Validation matches each picture against its "
                "person's other pictures, which overstates accuracy across cameras.",
                name,
            )
    scorable = [at for at, (_, pictures) in enumerate(people) if _can_be_scored(pictures)]
    count = max(2, min(validation_limit, round(validation_share * len(scorable))))
    if len(scorable) < count + 2:
        raise DatasetError(
            f"training needs {count + 2} people with two or more pictures each, from two cameras "
            f"if a set has several, and found {len(scorable)}"
        )
    held = set(np.random.default_rng(seed).choice(scorable, count, replace=False).tolist())
    training = [person for at, person in enumerate(people) if at not in held]
    return _number(training, names), _number(_thin([people[at] for at in sorted(held)]), names)


def read_whole(paths: Sequence[Path]) -> Identities:
    """Everyone in the sets, with nobody held out."""
    names = set_names(paths)
    return _number(_read_all(names, paths), names)


def set_names(paths: Sequence[Path]) -> list[str]:
    if len({path.resolve() for path in paths}) < len(paths):
        raise DatasetError("the same set is given twice")
    names = [Path(os.path.abspath(path)).stem for path in paths]  # noqa: PTH100 (keeps links)
    return [f"{n}-{at + 1}" if names.count(n) > 1 else n for at, n in enumerate(names)]


def _read_all(names: list[str], paths: Sequence[Path]) -> list[tuple[int, list[Sample]]]:
    """Each person's set, and their pictures."""
    return [
        (number, pictures)
        for number, (name, path) in enumerate(zip(names, paths, strict=True))
        for pictures in _read_people(name, path)
    ]


def _read_people(name: str, path: Path) -> list[list[Sample]]:
    samples = [sample for sample in read_dataset(path).train if sample.person is not None]
    if not samples:
        raise DatasetError(f"{path}: no training pictures, only queries or a gallery")
    one_camera = single_camera(samples)
    people = defaultdict(list)
    for picture, person, camera in samples:
        camera = None if one_camera or camera is None else f"{name}/{camera}"
        people[person].append(Sample(picture, f"{name}/{person}", camera))
    return [sorted(people[person], key=lambda s: s.path) for person in sorted(people, key=str)]


def _thin(people: list[tuple[int, list[Sample]]]) -> list[tuple[int, list[Sample]]]:
    """Validation scores every pair of pictures, so past a limit it takes an even sample."""
    if sum(len(pictures) for _, pictures in people) <= MOST_VALIDATED:
        return people
    most, thinned = max(2, MOST_VALIDATED // len(people)), []
    for number, pictures in people:
        ordered = sorted(pictures, key=lambda sample: sample.camera or "")  # so both ends differ
        kept = np.linspace(0, len(ordered) - 1, min(most, len(ordered))).astype(int)
        thinned.append((number, [ordered[at] for at in kept]))
    return thinned


def _can_be_scored(pictures: list[Sample]) -> bool:
    cameras = {sample.camera for sample in pictures}
    return len(pictures) > 1 and (None in cameras or len(cameras) > 1)


def _number(people: list[tuple[int, list[Sample]]], names: list[str]) -> Identities:
    counts = np.array([len(pictures) for _, pictures in people], int)
    return Identities(
        samples=[sample for _, pictures in people for sample in pictures],
        labels=np.repeat(np.arange(len(people)), counts),
        rows=np.split(np.arange(counts.sum()), counts.cumsum())[:-1],
        sets=np.array([number for number, _ in people], int),
        set_names=names,
    )

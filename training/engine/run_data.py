"""All the pictures of one run, checked against its recipe before anything trains."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_sdk.datasets import Sample, read_unlabelled
from reid_sdk.errors import ReidError
from training.data.sets import Identities, read_sets, read_whole, set_names
from training.engine.recipe import Recipe


@dataclass(frozen=True)
class RunData:
    people: Identities
    target: list[Sample]
    held_out: Identities
    names: list[str]  # of the sets, labelled or not
    fingerprint: str

    def __str__(self) -> str:
        parts = [
            (self.people, f"{len(self.people.samples)} pictures of {len(self.people)} people"),
            (self.target, f"{len(self.target)} unlabelled pictures"),
            (self.held_out, f"validating on {len(self.held_out)} others"),
        ]
        return " and ".join(text for part, text in parts if part)

    @property
    def samples(self) -> list[Sample]:
        """A picture's number is its place here."""
        return [*self.people.samples, *self.target, *self.held_out.samples]

    @property
    def held_out_rows(self) -> np.ndarray:
        return len(self.people.samples) + len(self.target) + np.arange(len(self.held_out.samples))


def read_run_data(recipe: Recipe, data: Sequence[Path], target: Sequence[Path]) -> RunData:
    """A run that adapts holds nobody out: a score on the source says nothing of the target."""
    kind = recipe.method.kind
    if kind == "mcrn" and not target:
        raise ReidError("mcrn adapts to unlabelled pictures: give them with --target")
    if target and kind != "mcrn" and not recipe.teacher:
        raise ReidError(
            f"{kind} learns from labels: only mcrn takes --target, or a run with a teacher"
        )
    if not data and not target:
        raise ReidError("give the labelled pictures to train on with --data")
    if kind == "mcrn" or not data:
        people, held_out = read_whole(data), read_whole([])
    else:
        people, held_out = read_sets(
            data, recipe.validation_share, recipe.validation_limit, recipe.seed
        )
    names = people.set_names
    if unknown := set(recipe.weights) - set(names):
        raise ReidError(f"weights.{min(unknown)} names no set; they are {', '.join(names)}")
    unlabelled, fingerprint = read_target(target)
    names = [*names, *(f"{name} (unlabelled)" for name in set_names(target))]
    return RunData(people, unlabelled, held_out, names, people.fingerprint() + fingerprint)


def read_target(paths: Sequence[Path]) -> tuple[list[Sample], str]:
    """Pictures go in the order of their bytes' hash, since names in order would group people."""
    found = {
        hashlib.sha256(path.read_bytes()).digest(): Sample(
            path, track and f"{at}/{track}", camera and f"{at}/{camera}"
        )
        for at, root in enumerate(paths)
        for path, track, camera in read_unlabelled(root)
    }
    listing = [(digest, found[digest].camera) for digest in sorted(found)]
    fingerprint = hashlib.sha256(ascii(listing).encode()).hexdigest() if found else ""
    return [found[digest] for digest, _ in listing], fingerprint

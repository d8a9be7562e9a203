"""The unlabelled pictures that a run adapts to."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reid_sdk.datasets import Sample, read_unlabelled


@dataclass(frozen=True)
class Target:
    samples: list[Sample]
    fingerprint: str


def read_target(paths: Sequence[Path]) -> Target:
    """Pictures go in the order of their bytes' hash, since names in order would group people."""
    found = {
        hashlib.sha256(path.read_bytes()).digest(): Sample(
            path, track and f"{at}/{track}", camera and f"{at}/{camera}"
        )
        for at, root in enumerate(paths)
        for path, track, camera in read_unlabelled(root)
    }
    digests = sorted(found)
    listing = [(digest, found[digest].camera) for digest in digests]
    fingerprint = hashlib.sha256(ascii(listing).encode()).hexdigest() if found else ""
    return Target([found[digest] for digest in digests], fingerprint)

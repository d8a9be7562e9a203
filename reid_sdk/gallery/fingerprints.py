"""Knowing a picture or a file by its content."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import numpy as np

WHOLE_UP_TO = 2**21  # bytes
SAMPLES, SAMPLE_BYTES = 64, 2**14


def digest(data: bytes | np.ndarray) -> str:
    """128 bits of SHA-256."""
    buffer = np.ascontiguousarray(data).data if isinstance(data, np.ndarray) else data
    return hashlib.sha256(buffer).hexdigest()[:32]


def fingerprint(path: Path) -> str:
    """The digest of a small file, or of a large one's size and of even samples from end to end."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= WHOLE_UP_TO:
            return digest(file.readall())
        parts = [size.to_bytes(8, "little")]
        for sample in range(SAMPLES):
            file.seek(sample * (size - SAMPLE_BYTES) // (SAMPLES - 1))
            parts.append(file.read(SAMPLE_BYTES))
        return digest(b"".join(parts))

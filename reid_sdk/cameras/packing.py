"""Finished tracklets as bytes, with all that the engine needs to decide them again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reid_sdk.cameras.tracklets import Tracklet


@dataclass(eq=False, slots=True, kw_only=True)
class PackedTracklet(Tracklet):
    """It has no path, and keeps what the engine reads from one."""

    ends: np.ndarray
    travel: float

    def kinematics(self) -> tuple[np.ndarray, float]:
        return self.ends, self.travel


def pack(tracklets: Sequence[Tracklet], origin: float) -> bytes:
    """Times are stored as seconds after `origin`."""
    rows = [
        (
            one.start - origin,
            one.end - origin,
            one.seconds,
            one.scores / len(one.path),
            *one.kinematics(),
            one.frame_size,
            np.round(127 * one.total / abs(one.total).max()),
        )
        for one in tracklets
    ]
    return np.array(rows, _row(len(tracklets[0].total))).tobytes()


def unpack(
    data: bytes, dimension: int, origin: float, camera: str, clock: int, numbers: Iterator[int]
) -> list[Tracklet]:
    return [
        PackedTracklet(
            next(numbers),
            camera,
            clock,
            origin + float(row["start"]),
            origin + float(row["end"]),
            frame_size=tuple(row["frame_size"].tolist()),
            trusted=False,
            seconds=float(row["seconds"]),
            scores=float(row["score"]),
            total=row["direction"].astype(np.float32),
            ends=row["ends"],
            travel=float(row["travel"]),
        )
        for row in np.frombuffer(data, _row(dimension))
    ]


def _row(dimension: int) -> np.dtype:
    return np.dtype(
        [
            ("start", "<f8"),
            ("end", "<f8"),
            ("seconds", "<f4"),
            ("score", "<f4"),
            ("ends", "<f4", (2, 5)),
            ("travel", "<f4"),
            ("frame_size", "<u2", 2),
            ("direction", "i1", dimension),
        ]
    )

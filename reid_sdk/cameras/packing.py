"""Finished tracklets as bytes, with all that the engine needs to decide them again."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reid_sdk.cameras.tracklets import Residual, Tracklet


@dataclass(eq=False, slots=True, kw_only=True)
class PackedTracklet(Tracklet):
    """It has no path, and keeps what the engine reads from one."""

    ends: np.ndarray
    travel: float

    def kinematics(self) -> tuple[np.ndarray, float]:
        return self.ends, self.travel


def pack(tracklets: Sequence[Tracklet], residuals: Sequence[np.ndarray], origin: float) -> bytes:
    """Times are stored as seconds after `origin`.

    Neighbouring crops are much alike, so every other residual is kept, and counts twice. Each is a
    row with no frame size, whose `score` is its scale.
    """
    rows: list[tuple[object, ...]] = [
        (
            one.start - origin,
            one.end - origin,
            one.seconds,
            one.scores / len(one.path),
            *one.kinematics(),
            one.frame_size,
            _quantised(one.total)[1],
        )
        for one in tracklets
    ]
    for scale, direction in map(_quantised, residuals[::2]):
        rows.append((0, 0, 0, math.sqrt(2) * scale, 0, 0, 0, direction))
    return np.array(rows, _row(len(tracklets[0].total))).tobytes()


def unpack(
    data: bytes, dimension: int, origin: float, camera: str, clock: int, numbers: Iterator[int]
) -> tuple[list[Tracklet], list[Residual]]:
    rows = np.frombuffer(data, _row(dimension))
    is_tracklet = rows["frame_size"].any(axis=1)
    tracklets: list[Tracklet] = [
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
        for row in rows[is_tracklet]
    ]
    vectors = rows["score"][~is_tracklet, None] * rows["direction"][~is_tracklet]
    return tracklets, [Residual(tracklets[0].number, vector) for vector in vectors]


def _quantised(vector: np.ndarray) -> tuple[float, np.ndarray]:
    scale = float(abs(vector).max()) / 127
    return scale, np.round(vector / (scale or 1))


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

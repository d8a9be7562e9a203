"""MOTChallenge sequences with their true boxes, and IDF1 (Ristani et al., ECCV 2016)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.research_data import DATA
from reid_sdk.video.folders import FrameFolder
from reid_sdk.video.frames import Frame

# PETS09 numbers a person afresh each time that they walk back in. Model-labelled, from crops.
RETURNS = {"PETS09-S2L1": {19: 1, 11: 3, 9: 5, 13: 2, 10: 6, 12: 4, 14: 8, 15: 8, 18: 8}}


def labelled_frames(
    sequence: str, fps: float | None = None
) -> Iterator[tuple[Frame, np.ndarray, np.ndarray]]:
    """Each frame with its people and their boxes, in a shuffled order."""
    truth = np.loadtxt(DATA / "mot" / sequence / "gt/gt.txt", delimiter=",")
    counted = truth[:, 6] != 0
    if sequence.startswith("MOT16"):  # pedestrians, at least 30% visible
        counted &= (truth[:, 7] == 1) & (truth[:, 8] >= 0.3)
    truth = np.random.default_rng(0).permutation(truth[counted])
    for frame in FrameFolder(DATA / "mot" / sequence, None).read(fps):
        _, people, left, top, width, height = truth[truth[:, 0] == frame.number, :6].T
        yield frame, people.astype(int), np.column_stack([left, top, left + width, top + height])


def idf1(pairs: Counter[tuple[int, int]], boxes: int) -> float:
    """`pairs` counts coinciding (person, ID), and `boxes` is the true ones plus those given."""
    table = np.zeros(np.max(list(pairs), axis=0) + 1)
    for (person, given), count in pairs.items():
        table[person, given] = count
    return float(200 * table[linear_sum_assignment(table, maximize=True)].sum() / boxes)

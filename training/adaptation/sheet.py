"""A contact sheet of the clusters that adapting took for people."""

from __future__ import annotations

import random
from pathlib import Path

import numpy as np

from reid_sdk.datasets import Sample, single_camera
from reid_sdk.images import decode
from reid_sdk.sheets import COLUMNS, Tile, write_sheet

SHOWN = 12


def draw_clusters(clusters: list[list[Sample]], path: Path) -> None:
    """Groups across cameras come first, since they teach most and are likeliest to be wrong."""
    rows, shuffled = [], random.Random(0).sample(clusters, len(clusters))
    for cluster in sorted(shuffled, key=single_camera)[:SHOWN]:
        own = sorted(cluster, key=lambda sample: sample.camera or "")
        shown = np.linspace(0, len(own) - 1, min(COLUMNS, len(own))).astype(int)
        rows.append([Tile(decode(own[at].path), [own[at].camera or ""]) for at in shown])
    write_sheet(rows, path, "Each row was taken for one person")

"""Which tracklets cannot be one person: those seen at once, or too far apart for the journey."""

from __future__ import annotations

import numpy as np

from reid_sdk.cameras.site import Site
from reid_sdk.cameras.table import TrackletTable

CERTAIN = 1e6  # seconds of overlap that stand for a conflict which nothing can outweigh
FRAME = 0.1  # seconds that one shared frame counts for
IN_TURN = 1.0  # cameras report in turn, so open tracklets this far apart may both be in view


def overlaps(
    table: TrackletTable, site: Site | None, rows: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """(rows, nodes): the good seconds by which each pair conflicts, or else 0."""
    a, b = table.columns[rows], table.columns[nodes]

    def pairs(name: str) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(a[name])[:, None], np.ascontiguousarray(b[name])

    def gaps(i: np.ndarray, j: np.ndarray, shift_a: np.ndarray, shift_b: np.ndarray) -> np.ndarray:
        return np.maximum(
            (a["start"] + shift_a)[i] - (b["end"] + shift_b)[j],
            (b["start"] + shift_b)[j] - (a["end"] + shift_a)[i],
        )

    found = np.zeros((len(a), len(b)), np.float32)
    densities = [one["seconds"] / (one["end"] - one["start"] + FRAME) for one in (a, b)]

    def add(i: np.ndarray, j: np.ndarray, short: np.ndarray) -> None:
        i, j, short = i[short >= 0], j[short >= 0], short[short >= 0]
        found[i, j] = (short + FRAME) * np.minimum(densities[0][i], densities[1][j])

    timed = np.equal(*pairs("clock")) & (a["clock"] >= 0)[:, None]
    same = np.equal(*pairs("camera"))
    # A tracker's stored moment may be of this very recording, watched by an earlier run.
    moments = [one["loaded"] & (one["start"] == one["end"]) for one in (a, b)]
    i, j = np.nonzero(timed & same & ~moments[0][:, None] & ~moments[1])
    add(i, j, -gaps(i, j, a["shift"], b["shift"]))
    if site and site.has_layout:
        names, (own, place) = list(table.cameras), np.unique(a["camera"], return_inverse=True)
        least = np.empty((len(own), len(names)))
        for at, camera in enumerate(own):
            least[at] = [site.least_seconds(names[camera], other) for other in names]
        i, j = np.nonzero(timed & ~same)
        needed = least[place[i], b["camera"][j]]  # NaN where they overlap
        needed = np.maximum(needed, IN_TURN * (a["open"][i] & b["open"][j]))
        add(i, j, needed - gaps(i, j, np.zeros(()), np.zeros(())))
    found[rows[:, None] == nodes] = 0
    return found


def conflicts(
    table: TrackletTable, site: Site | None, rows: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """`overlaps`, and what has been settled: those conflicts are `CERTAIN`."""
    found, (labels, frozen, loaded) = (
        overlaps(table, site, rows, nodes),
        (table.columns[name] for name in ("label", "frozen", "loaded")),
    )
    both = frozen[rows, None] & frozen[nodes]
    found[both & (found > 0)] = CERTAIN
    found[np.ix_(loaded[rows], loaded[nodes])] = CERTAIN  # whoever stored them told them apart
    _add_known_strangers(table, rows, nodes, found)
    found[(both & (labels[rows, None] == labels[nodes])) | (rows[:, None] == nodes)] = 0
    return found


def _add_known_strangers(
    table: TrackletTable, rows: np.ndarray, nodes: np.ndarray, found: np.ndarray
) -> None:
    """Frozen tracklets stand for their identity: for its name, and for those no longer held."""
    named, row_at, node_at = np.zeros(len(table), bool), *np.full((2, len(table)), -1)
    row_at[rows], node_at[nodes] = np.arange(len(rows)), np.arange(len(nodes))
    for tracklet in (table.tracklets[row] for row in np.union1d(rows, nodes).tolist()):
        strangers = tracklet.strangers
        if tracklet.frozen and (own := tracklet.identity):
            named[tracklet.row], strangers = own.name is not None, strangers | own.strangers
        for anchor in (one for other in strangers for one in other.tracklets if one.frozen):
            for i, j in ((tracklet.row, anchor.row), (anchor.row, tracklet.row)):
                if row_at[i] >= 0 and node_at[j] >= 0:
                    found[row_at[i], node_at[j]] = CERTAIN
    found[np.ix_(named[rows], named[nodes])] = CERTAIN

"""What it says that one tracklet starts where another was heading."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from reid_sdk.cameras.settings import TrackerSettings

LONGEST_GAP = 8.0  # seconds unseen within which motion says something
COASTING = 4.0  # seconds for which a velocity holds, at most
ROOMY = 8.0  # a frame's area in squared heights of a person, below which position says less
WIDE = 0.5  # a person's width, in heights: a picture no wider has no room to move in
EDGE, EDGE_WIDTH, RETURNING = 0.15, 0.1, 0.05  # where people leave, in heights; and how few stay
HEADING = 1.0  # seconds for which a course is followed, to see whether it leaves the picture
SAME_KEY = 8.0  # log odds, where the caller's tracker says that two tracklets are one
ROUNDS = 10


class Continuations(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    ratios: np.ndarray  # the likelihood of each pair as one person, over that as two


def continuations(
    columns: np.ndarray, rows: np.ndarray, settings: TrackerSettings
) -> Continuations:
    """Pairs among `rows` in which one starts soon after the other ends, in the same camera."""
    rows = rows[~columns["loaded"][rows]]
    own = columns[rows]
    start, end = own["start"] + own["shift"], own["end"] + own["shift"]
    # One timeline on which the cameras and clocks follow each other, so that one search finds all.
    lanes = np.unique(own["camera"] + 1j * own["clock"], return_inverse=True)[1]
    origin = start.min(initial=np.inf)
    lanes = lanes * (end.max(initial=-np.inf) - origin + 2 * LONGEST_GAP) - origin
    order = np.argsort(start + lanes)
    first, last = np.searchsorted(
        (start + lanes)[order], [end + lanes, end + lanes + LONGEST_GAP], "right"
    )
    a = np.repeat(np.arange(len(rows)), last - first)
    b = order[np.arange(len(a)) + np.repeat(last - np.cumsum(last - first), last - first)]
    gap, size = start[b] - end[a], own["frame_size"][a]
    lost, found = own["ends"][a, 1], own["ends"][b, 0]

    height = (lost[:, 2] + found[:, 2]) / 2
    coasted = (lost[:, 3:] + found[:, 3:]) / 2 * (gap / (1 + gap / COASTING))[:, None]
    drift = settings.drift + settings.drift_rate * gap
    deviations = (
        np.hypot(*(found[:, :2] - lost[:, :2] - coasted).T) / height / drift,
        np.log(found[:, 2] / lost[:, 2]) / settings.scale_drift / (1 + gap / COASTING),
        np.hypot(*(found[:, 3:] - lost[:, 3:]).T) / height / settings.velocity_drift,
    )
    odds = (
        settings.continuation
        - gap / settings.continuation_decay
        - sum(d**2 for d in deviations) / 2
    )
    ratios = np.exp(odds) * settings.drift / drift
    ratios *= ((size[:, 0] / height - WIDE) * size[:, 1] / height / ROOMY).clip(0, 1)
    ahead = np.where(turns_at_edge(lost, found, size), HEADING, np.minimum(gap, HEADING))[:, None]
    for state, seconds in ((lost, ahead), (found, -ahead)):  # one walks out, and another walks in
        inside = _inside(state, seconds, size) / height
        ratios *= RETURNING + (1 - RETURNING) * (1 + np.tanh((inside - EDGE) / EDGE_WIDTH / 2)) / 2
    same_key = (own["key"][a] >= 0) & (own["key"][a] == own["key"][b])
    ratios += same_key * np.exp(SAME_KEY - gap / settings.continuation_decay * 3)
    kept = ratios > 1e-4
    return Continuations(rows[a[kept]], rows[b[kept]], ratios[kept])


def turns_at_edge(lost: np.ndarray, found: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Whether one was last seen on its way out of the picture, and the other on its way in."""
    return (_inside(lost, HEADING, size) < 0) & (_inside(found, -HEADING, size) < 0)


def _inside(states: np.ndarray, seconds: np.ndarray | float, size: np.ndarray) -> np.ndarray:
    """The pixels from each centre to the picture's edge, after so long on its course."""
    place = states[..., :2] + states[..., 3:] * seconds
    return np.minimum(place, size - place).min(axis=-1)


def compete(pairs: Continuations, appearance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's ratio once its rivals have had their say, and the chance that it is right.

    A tracklet has at most one before it and one after. This is belief propagation over those
    matchings, in which a pair's weight is its ratio and the odds from its `appearance`.
    """
    weights = pairs.ratios * np.exp(appearance.clip(-20, 20))
    by_before = by_after = np.ones(len(weights))

    def left_by_rivals(ends: np.ndarray, claims: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.maximum(0, np.bincount(ends, claims)[ends] - claims))

    for _ in range(ROUNDS):
        by_before = left_by_rivals(pairs.before, weights * by_after)
        by_after = left_by_rivals(pairs.after, weights * by_before)
    belief = weights * by_before * by_after
    return pairs.ratios * by_before * by_after, belief / (1 + belief)

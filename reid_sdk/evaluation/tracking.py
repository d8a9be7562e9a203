"""IDF1 (Ristani et al., 2016) and HOTA (Luiten et al., 2021), within and across cameras."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reid_sdk.datasets.mot import corners, stride
from reid_sdk.errors import DatasetError
from reid_sdk.extras import needs_extra

log = logging.getLogger(__name__)

IOU = 0.5
PEDESTRIAN, CLASSES = 1, range(1, 14)  # of MOT16
DISTRACTORS = (2, 7, 8, 12)  # a rider, a static person, a likeness, a reflection
MOST_IDS = 8000  # true and given together; memory grows with their square
MOST_FRAMES = 10**8


class View(NamedTuple):
    """One recording. Both are rows of MOT text, as `read_mot` gives them."""

    truth: np.ndarray
    tracks: np.ndarray


@dataclass(frozen=True)
class TrackScores:
    """Shares are in percent."""

    idf1: float
    idp: float
    idr: float
    hota: float
    deta: float
    assa: float
    people: int
    ids: int
    frames: int  # that were scored and have a box


@dataclass(frozen=True)
class TrackReport:
    cameras: dict[str, TrackScores]
    within: TrackScores  # all of them, where an ID need not hold from one to the next
    across: TrackScores


class _Frame(NamedTuple):
    people: np.ndarray
    ids: np.ndarray
    iou: np.ndarray  # (people, ids)


def score_tracks(views: Mapping[str, View], iou: float = IOU) -> TrackReport:
    """`views` are by camera. For IDF1, boxes coincide from an overlap of `iou`."""
    with needs_extra("video", DatasetError):
        import trackers.eval  # noqa: F401
    count = sum(len(np.unique(rows[:, 1])) for view in views.values() for rows in view)
    if count > MOST_IDS:
        raise DatasetError(f"{count} IDs are over the limit of {MOST_IDS}; score a shorter stretch")
    frames = {camera: list(_frames(camera, view, iou)) for camera, view in views.items()}
    for camera, own in frames.items():
        if not any(len(frame.people) for frame in own):
            raise DatasetError(
                f"{camera}: its truth has no pedestrian (class 1, flag not 0) on a tracked frame"
            )
        if not any(frame.iou.max(initial=0) >= iou for frame in own):
            log.warning("%r: no box coincides with a true one. Are both of one video?", camera)
    cameras = {camera: _scores(own, iou) for camera, own in frames.items()}
    if len(cameras) == 1:
        return TrackReport(cameras, *[*cameras.values()] * 2)
    apart = [
        _Frame(people * len(frames) + at, ids * len(frames) + at, overlaps)
        for at, own in enumerate(frames.values())
        for people, ids, overlaps in own
    ]
    together = [frame for own in frames.values() for frame in own]
    return TrackReport(cameras, _scores(apart, iou), _scores(together, iou))


def sampled_frames(listed: np.ndarray, last: int) -> np.ndarray:
    """The frames up to `last` that were looked at: those listed, and holes filled at their pace."""
    listed = np.unique(listed)
    usual, gaps = stride(listed), np.diff(listed)
    if usual == 1:
        return np.arange(1, last + 1)
    step = gaps[gaps <= usual + 1].mean()  # 7 of 25 frames a second gives gaps of 3 and 4
    places = np.append(0, np.rint(gaps / step).clip(1).cumsum())
    between = np.interp(np.arange(places[-1] + 1), places, listed)
    before, after = np.arange(listed[0], 0.5, -step), np.arange(listed[-1], last + 0.5, step)
    frames = np.unique(np.rint(np.concatenate([before, between, after])))
    return frames[frames <= last]


def _frames(camera: str, view: View, threshold: float) -> Iterator[_Frame]:
    """As MOTChallenge prepares them, but on the frames that both sides looked at."""
    from scipy.optimize import linear_sum_assignment
    from trackers.eval import box_iou

    truth, tracks = view
    last = int(truth[:, 0].max(initial=0))
    if max(last, tracks[:, 0].max(initial=0)) > MOST_FRAMES:
        raise DatasetError(f"{camera}: a frame's number is over the limit of {MOST_FRAMES:,}")
    if late := np.count_nonzero(tracks[:, 0] > last):
        log.warning("%r: its truth ends at frame %d, so %d boxes are unscored.", camera, last, late)
    numbers = np.union1d(truth[:, 0], tracks[:, 0])
    for rows in view:
        numbers = numbers[np.isin(numbers, sampled_frames(rows[:, 0], last))]
    counted, excused = _roles(truth)
    for number in numbers:
        true, given = (slice(*np.searchsorted(rows[:, 0], [number, number + 1])) for rows in view)
        people, ids = truth[true, 1].astype(int), tracks[given, 1].astype(int)
        iou = box_iou(corners(truth[true]), corners(tracks[given]))
        kept = np.ones(len(ids), bool)
        if excused[true].any():
            gain = iou * (iou >= threshold)
            theirs, ours = linear_sum_assignment(gain, maximize=True)
            kept[ours[excused[true][theirs] & (gain[theirs, ours] > 0)]] = False
        people, ids, iou = people[counted[true]], ids[kept], iou[counted[true]][:, kept]
        if len(set(people)) < len(people):
            raise DatasetError(f"{camera}: its truth has one ID twice in frame {number:.0f}")
        # An ID's second box in a frame is a false one.
        again = np.setdiff1d(np.arange(len(ids)), np.unique(ids, return_index=True)[1])
        ids[again], iou[:, again] = -1 - np.arange(len(again)), 0
        yield _Frame(people, ids, iou)


def _roles(truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which true boxes must be found, and which count neither way."""
    # MOT15 has ten columns, and a place on the ground where MOT16 has a class.
    classed = np.isnan(truth[:, 9]).all() and np.isin(truth[:, 7], CLASSES).all()
    kinds = truth[:, 7] if classed else np.full(len(truth), PEDESTRIAN)
    walking, flagged = kinds == PEDESTRIAN, truth[:, 6] == 0
    return walking & ~flagged, (walking & flagged) | np.isin(kinds, DISTRACTORS)


def _scores(frames: Sequence[_Frame], iou: float) -> TrackScores:
    from trackers.eval import compute_hota_metrics, compute_identity_metrics

    people, ids, overlaps = map(list, zip(*frames, strict=True))
    found = compute_hota_metrics(people, ids, overlaps)
    found |= compute_identity_metrics(people, ids, overlaps, iou)
    names = ("IDF1", "IDP", "IDR", "HOTA", "DetA", "AssA")
    return TrackScores(
        **{name.lower(): 100 * float(found[name]) for name in names},
        people=len(np.unique(np.concatenate(people))),
        ids=int(np.count_nonzero(np.unique(np.concatenate(ids)) >= 0)),
        frames=len(frames),
    )

"""From one camera's boxes to tracklets. Where a match is in doubt, the tracklet ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.overlap import box_areas, intersections, iou, visible_shares
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.tracklets import Crop, Observation, Residual, Tracklet

LEAST_IOU = 0.2
BUFFER = np.array([-1, -0.25, 1, 0.25])  # people move across a picture more than down it
SURE = 0.5  # a score from which a box counts in full
LONGEST = 10.0  # seconds, which bounds what one unnoticed swap can spoil
LONGEST_STEP = 10.0  # seconds between frames, past which position is no guide at all
SHORTEST = 1.0  # seconds, before which being hidden does not end a tracklet
FIRST_STEP, MOST_STEP = 0.2, 1.0  # seconds that a box can stand for: after a pause, and ever
LEAST_STEP = 1 / 30  # and the least, as when a file is read faster than it plays, with no times
QUICKEST = 0.1  # seconds between a new tracklet's crops

type Embed = Callable[[list[int]], Sequence[Crop]]  # given rows of the boxes


class Matches(NamedTuple):
    """What to do with one frame, by the row of each box."""

    tracklets: dict[int, Tracklet]  # that it continues
    births: list[int]
    ended: list[Tracklet]
    changed: dict[int, Tracklet]  # that it seemed to continue, until it was embedded
    crops: dict[int, Crop]
    visible: dict[int, float]


class Step(NamedTuple):
    """What one frame did."""

    tracklets: list[Tracklet | None]  # for each box
    embedded: list[Tracklet]
    ended: list[Tracklet]
    splits: list[tuple[Tracklet, Tracklet]]  # one that changed hands, and the one that carries on
    residuals: list[Residual]


class Associator:
    """`match` embeds, and changes no tracklet. `apply` does the rest, and is quick."""

    def __init__(self, camera: str, settings: TrackerSettings, numbers: Iterator[int]) -> None:
        self.camera, self._settings, self._numbers = camera, settings, numbers
        self.active: list[Tracklet] = []
        self.time: float | None = None
        self._step, self._shift = 0.0, 0.0  # between the last two frames; see `Tracklet.shift`

    def match(self, boxes: Boxes, time: float, baseline: float, embed: Embed) -> Matches:
        """`baseline` is the cosine that strangers have."""
        settings, rows = self._settings, self._candidates(boxes)
        shares = visible_shares(boxes.xyxy[rows], *boxes.frame_size[::-1]).tolist()
        visible = dict(zip(rows, shares, strict=True))
        active = [one for one in self.active if self._can_continue(one, time)]
        keys = boxes.keys.tolist()
        by_key = {one.key: one for one in active if one.key >= 0}
        matched = {row: by_key[keys[row]] for row in rows if keys[row] in by_key}

        # A caller's IDs may come and go, so a box or a tracklet with none is matched by motion.
        free = [one for one in active if one not in matched.values()]
        loose = [row for row in rows if row not in matched]
        overlap = iou(np.reshape([one.predicted(time) for one in free], (-1, 4)), boxes.xyxy[loose])
        overlap *= overlap > LEAST_IOU
        overlap[np.outer([one.key >= 0 for one in free], boxes.keys[loose] >= 0) > 0] = 0
        for at, column in _clear_winners(overlap, settings.iou_margin, settings.iou_margin):
            matched[loose[column]], overlap[at], overlap[:, column] = free[at], 0, 0

        taken = np.isin(loose, list(matched))
        for at, one in enumerate(free):  # with no velocity yet, it may have gone some way
            if len(one.path) == 1 and one.key < 0 and one not in matched.values():
                _, x1, y1, x2, y2 = one.path[0]
                reach = settings.first_speed * (time - one.end) * (y2 - y1) * BUFFER
                wide = iou(np.array([[x1, y1, x2, y2]]) + reach, boxes.xyxy[loose] + reach)[0]
                overlap[at] = wide * (wide > LEAST_IOU) * ~taken

        can_start = (boxes.scores >= settings.birth_score) | (boxes.keys >= 0)
        near = {loose[column] for column in overlap.nonzero()[1]}
        undecided = [row for row in loose if row not in matched and (row in near or can_start[row])]
        cut = [row for row, one in matched.items() if self._is_complete(one, time, visible[row])]
        due = [r for r, one in matched.items() if r in cut or self._is_due(one, time, visible[r])]
        crops = dict(zip(undecided + due, embed(undecided + due), strict=True))

        def similarity(tracklet: Tracklet, row: int) -> float:
            recent = tracklet.recent
            cosine = recent @ crops[row].vector / np.sqrt(recent @ recent)
            return float(cosine - baseline) / (1 - baseline)

        changed = {
            row: matched[row]
            for row in due
            if min(visible[row], matched[row].visible) >= settings.clear_share
            and similarity(matched[row], row) < settings.change_similarity
        }
        for at, column in zip(*overlap.nonzero(), strict=True):
            overlap[at, column] += similarity(free[at], loose[column])
        for at, column in _clear_winners(overlap, settings.match_score, settings.match_margin):
            matched[row := loose[column]], overlap[at], overlap[:, column] = free[at], 0, 0
            if self._is_complete(free[at], time, visible[row]):
                cut.append(row)
        contested = np.unique(np.nonzero(overlap >= settings.match_score)[0])
        ended = [one for one in self.active if one not in active]
        ended += [free[at] for at in contested]
        births = [row for row in undecided if row not in matched and can_start[row]]
        for row in dict.fromkeys([*cut, *changed]):
            ended.append(matched.pop(row))
            births.append(row)
        return Matches(matched, sorted(births), ended, changed, crops, visible)

    def apply(self, matches: Matches, boxes: Boxes, time: float, clock: int) -> Step:
        before = self._step
        if self.time is not None and time > self.time:
            self._step = min(time - self.time, LONGEST_STEP)
        elif self.time is not None and time < self.time:
            self._shift += self.time - time + (self._step or FIRST_STEP)
        self.time = time
        step = Step([None] * len(boxes.xyxy), [], [t for t in matches.ended if t.open], [], [])
        for ended in step.ended:
            ended.open = False
        for row in [*matches.tracklets, *matches.births]:
            tracklet, seconds = (
                matches.tracklets.get(row),
                min(max(self._step, LEAST_STEP), MOST_STEP),
            )
            if not tracklet:
                tracklet = Tracklet(next(self._numbers), self.camera, clock, time, time, open=True)
                tracklet.shift, tracklet.frame_size = self._shift, boxes.frame_size
                tracklet.trusted, seconds = (
                    boxes.trusted,
                    min(max(seconds, QUICKEST), max(before, FIRST_STEP)),
                )
                self.active.append(tracklet)
                if parent := matches.changed.get(row):
                    step.splits.append((parent, tracklet))
            elif not tracklet.open:  # erased, or linked elsewhere, while the frame was embedded
                continue
            score, visible = float(boxes.scores[row]), matches.visible[row]
            tracklet.key = max(tracklet.key, int(boxes.keys[row]))
            tracklet.extend(time, boxes.xyxy[row].tolist())
            tracklet.visible, tracklet.scores = visible, tracklet.scores + score
            tracklet.seconds += seconds * max(1e-3, visible**2 * min(1.0, score / SURE))
            step.tracklets[row] = tracklet
            if crop := matches.crops.get(row):
                vector, weight = crop.vector, max(1e-3, visible**2 * score)
                if held := tracklet.weight:  # as in Welford's update of a covariance
                    scale = np.float32(np.sqrt(weight * held / (weight + held)))
                    residual = scale * (vector - tracklet.total / np.float32(held))
                    step.residuals.append(Residual(tracklet.number, residual))
                tracklet.absorb(Observation(crop, weight, time, boxes.xyxy[row].copy()))
                step.embedded.append(tracklet)
        self.active = [one for one in self.active if one.open]
        return step

    def close(self) -> list[Tracklet]:
        """End every tracklet, and return them."""
        ended, self.active = [one for one in self.active if one.open], []
        for tracklet in ended:
            tracklet.open = False
        return ended

    def _candidates(self, boxes: Boxes) -> list[int]:
        """The rows that are not a weaker copy of another."""
        if boxes.trusted:
            return list(range(len(boxes.xyxy)))
        areas, settings = box_areas(boxes.xyxy), self._settings
        cover = intersections(boxes.xyxy, boxes.xyxy) / np.minimum(areas[:, None], areas)
        weaker = boxes.scores[:, None] < settings.duplicate_ratio * boxes.scores
        return np.flatnonzero(~(weaker & (cover > settings.duplicate_cover)).any(axis=1)).tolist()

    def _can_continue(self, tracklet: Tracklet, time: float) -> bool:
        """A slow frame rate holds tracklets for longer. One pause in a fast one does not."""
        assert self.time is not None
        oldest = max(self._settings.max_age, 1.5 * self._step if self._step else LONGEST_STEP)
        return tracklet.open and time >= self.time and time - tracklet.end <= oldest

    def _is_complete(self, tracklet: Tracklet, time: float, visible: float) -> bool:
        """People are swapped while one hides another, so that starts a tracklet of its own."""
        hidden = visible < self._settings.clear_share <= tracklet.visible
        return time - tracklet.start > (SHORTEST if hidden else LONGEST)

    def _is_due(self, tracklet: Tracklet, time: float, visible: float) -> bool:
        """Crops come quickly at first, and when a person steps into view."""
        settings, waited = self._settings, time - tracklet.embedded + 1e-3
        if visible**2 > 2 * tracklet.weight / tracklet.crops and tracklet.weight < 1:
            return waited >= QUICKEST
        return waited >= min(settings.embed_every, QUICKEST * 1.5 ** max(0, tracklet.crops - 4))


def _clear_winners(scores: np.ndarray, least: float, margin: float) -> list[tuple[int, int]]:
    """The entries of at least `least` that beat the rest of their row and column by `margin`."""
    if not scores.size:
        return []
    rows, columns = np.arange(len(scores)), scores.argmax(axis=1)
    best = scores[rows, columns]
    close = best[:, None] - margin
    alone = ((scores > close).sum(axis=1) == 1) & ((close < scores[:, columns].T).sum(axis=1) == 1)
    won = alone & (best >= least)
    return list(zip(rows[won].tolist(), columns[won].tolist(), strict=True))

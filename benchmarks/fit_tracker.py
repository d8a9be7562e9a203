"""Refit `TrackerSettings`: `python -m benchmarks.fit_tracker [--write] [NAME...]`.

It searches one setting at a time, on a room and a street as three detectors see them, and on
replays of labelled crops. PETS09 is only scored, and Market's test people are not read.
"""

from __future__ import annotations

import inspect
import math
import re
import sys
from collections import Counter
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.linking import crowd, market, pair_scores, shuffled_tracks, validation, ward
from benchmarks.report import arguments
from benchmarks.scenes import IOU, SCENES, Detected, detected
from reid_sdk import ReIdentifier
from reid_sdk.cameras import TrackerSettings
from reid_sdk.cameras.boxes import Boxes
from reid_sdk.cameras.engine import IdentityEngine
from reid_sdk.cameras.manager import TrackletManager, stranger_baseline
from reid_sdk.cameras.overlap import iou
from reid_sdk.cameras.tracklets import Crop, Tracklet
from reid_sdk.datasets.mot import corners
from reid_sdk.video.frames import DEFAULT_FPS

DETECTORS = ("intel-0013", "yolox-nano", "intel-0200")
FITTED, CHECKED = ("Terrace", "MOT16-09", "MOT16-09, split"), ("PETS09", "PETS09, split")
REPLAYS = {
    "validation": validation,
    "WARD": ward,
    "crowd": crowd,
    "Market, train": partial(market, "train"),
}
LIVE_ONLY = {"guess_odds", "leave_odds"}
PRECISION = 0.97  # of a replay's links, under which recall is worth little
GAIN = 0.15  # the least that is not noise
CROSSING = 6.0  # seconds
FALSE, EXCUSED = -1, -2


@cache
def baseline(model: str) -> tuple[int, float]:
    with ReIdentifier(model) as reid:
        return reid.manifest.dimension, stranger_baseline(reid.embedder)


def idf1(pairs: Counter[tuple[int, int]], boxes: int) -> float:
    """From counts of coinciding (person, ID), and of true and given boxes: quick, for a search."""
    table = np.zeros(np.max(list(pairs), axis=0) + 1)
    for (person, given), count in pairs.items():
        table[person, given] = count
    return float(200 * table[linear_sum_assignment(table, maximize=True)].sum() / boxes)


def identify(
    frames: list[Detected], settings: TrackerSettings, model: str = "default", *, live: bool = False
) -> list[list[int]]:
    """Each box's ID: as it is returned if `live`, or else in the end."""

    def labels(tracklets: list[Tracklet | None]) -> list[int]:
        return [one.identity.label if one and one.identity else -1 for one in tracklets]

    manager = TrackletManager(IdentityEngine(*baseline(model), None, 3600, settings, live=live))
    followed, returned = [], []
    for camera, _, time, boxes, vectors in frames:
        embed = lambda rows: [Crop(vectors[row]) for row in rows]  # noqa: B023, E731
        followed.append([*np.array(manager.follow(camera, boxes, time, embed))[boxes.kept]])
        returned.append(labels(followed[-1]) if live else [])
    manager.finish()
    return returned if live else [*map(labels, followed)]


@cache
def labelled(
    scene: str, detector: str, model: str, fps: float
) -> tuple[list[Detected], np.ndarray, Counter[int]]:
    """The frames, whose each of their boxes is, and each person's number of true boxes."""
    frames, cameras = detected(scene, detector, model, fps), SCENES[scene]()
    people, counts = [], Counter[int]()
    for frame in frames:
        truth = cameras[frame.camera].truth
        truth = truth[truth[:, 0] == frame.number]
        overlap = iou(frame.boxes.xyxy, corners(truth))
        gain = (overlap + frame.boxes.scores[:, None] + truth[:, 6]) * (overlap >= IOU)
        whose = np.full(len(gain), FALSE)
        for row, column in zip(*linear_sum_assignment(gain, maximize=True), strict=True):
            if gain[row, column]:
                whose[row] = truth[column, 1] if truth[column, 6] else EXCUSED
        people.append(whose)
        counts.update(truth[truth[:, 6] != 0, 1].astype(int).tolist())
    return frames, np.concatenate(people), counts


def score_scene(
    settings: TrackerSettings,
    scene: str,
    detector: str,
    model: str = "default",
    fps: float = DEFAULT_FPS,
    *,
    live: bool = False,
) -> tuple[float, float, float]:
    """IDF1, IDs for each true person, and the percent of boxes with someone else's ID."""
    frames, people, counts = labelled(scene, detector, model, fps)
    ids = np.concatenate(identify(frames, settings, model, live=live)).astype(int)
    hit = (ids >= 0) & (people >= 0)
    pairs = Counter(zip(people[hit].tolist(), ids[hit].tolist(), strict=True))
    most = {given: count for (_, given), count in reversed(pairs.most_common())}
    boxes = counts.total() + np.count_nonzero((ids >= 0) & (people != EXCUSED))
    mixed = 100 * (1 - sum(most.values()) / pairs.total())
    return idf1(pairs, boxes), len(set(ids) - {-1}) / len(counts), mixed


@cache
def replayed(name: str) -> tuple[list[object], list[Detected]]:
    """Each frame's person, and the frames, as `benchmarks.linking` shows them."""
    people, frames, whole = [], [], np.array([[0.0, 0, 64, 128]])
    with ReIdentifier() as reid:
        for key, (person, camera, shots) in enumerate(shuffled_tracks(REPLAYS[name]())):
            boxes = Boxes(whole, np.ones(1), np.array([key]), True, (64, 128), np.ones(1, bool))
            for time, vector in zip(shots, reid.embed(shots.values()), strict=True):
                frames.append(Detected(camera, key, time, boxes, vector[None]))
                people.append(person)
    return people, frames


def score_replay(settings: TrackerSettings, name: str) -> tuple[float, float]:
    people, frames = replayed(name)
    ids = identify(frames, settings)
    last = {frame.number: at for at, frame in enumerate(frames)}.values()
    return pair_scores([people[at] for at in last], [ids[at][0] + 1 for at in last])


@cache
def street(name: str) -> tuple[list[Detected], np.ndarray]:
    """A quiet street, on which each of a replay's people crosses once. With each box's person."""
    tracks: dict[object, list[Detected]] = {}
    for person, frame in zip(*replayed(name), strict=True):
        if tracks.setdefault(person, [frame])[0].number == frame.number:
            tracks[person].append(frame)
    looks, rng = (
        [[one.vectors[0] for one in own] for own in tracks.values()],
        np.random.default_rng(0),
    )
    starts, tops = rng.exponential(8, len(looks)).cumsum(), rng.uniform(100, 500, len(looks))
    ways, frames, people = rng.choice([-1, 1], len(looks)), [], []
    for time in np.arange(0, starts[-1] + CROSSING, 1 / DEFAULT_FPS):
        done = (time - starts) / CROSSING
        if len(here := np.flatnonzero((done > 0) & (done < 1))):
            left, top, ones = (
                480 + ways[here] * (done[here] - 0.5) * 960,
                tops[here],
                np.ones(len(here)),
            )
            xyxy = np.column_stack([left, top, left + 45, top + 110])
            boxes = Boxes(xyxy, 0.9 * ones, -ones.astype(int), False, (1005, 700), ones > 0)
            vectors = np.array([looks[who][int(done[who] * len(looks[who]))] for who in here])
            frames.append(Detected("street", 0, time, boxes, vectors))
            people += here.tolist()
    return frames, np.array(people)


def score_street(settings: TrackerSettings, name: str) -> float:
    frames, people = street(name)
    ids = np.concatenate(identify(frames, settings))
    pairs = Counter(zip(people[ids >= 0].tolist(), ids[ids >= 0].tolist(), strict=True))
    return idf1(pairs, len(ids) + pairs.total())


def merit(settings: TrackerSettings, *, live: bool) -> float:
    """Mostly IDF1, less mixed boxes and a wrong count of people."""
    scores = [
        score_scene(settings, scene, detector, live=live)
        for scene in FITTED
        for detector in DETECTORS[: 1 if live else None]
    ]
    merits = [f1 - mixed / 2 - 10 * abs(math.log(ids)) * (not live) for f1, ids, mixed in scores]
    weights = np.repeat([2, 1, 1], len(merits) // 3)  # as much for the room as for the street
    links = [score_replay(settings, name) for name in REPLAYS if not live] or [(1, 0)]
    linking = np.mean([8 * recall - 80 * max(0, PRECISION - good) for good, recall in links])
    quiet = 0 if live else (score_street(settings, "WARD") - 100) / 4
    return float(np.average(merits, weights=weights) + linking + quiet)


def fit(settings: TrackerSettings, names: list[str]) -> TrackerSettings:
    merits = cache(merit)
    for name in names:
        live, value = name in LIVE_ONLY, getattr(settings, name)
        for sign in (1, -1):
            best = settings
            while True:
                step = getattr(best, name)
                step = step + sign if name.endswith("_odds") else float(f"{step * 1.35**sign:.2g}")
                trial = replace(best, **{name: step})
                if merits(trial, live=live) < merits(best, live=live) + GAIN:
                    break
                best = trial
            if best != settings:
                settings = best
                break
        print(f"{name}: {value} to {getattr(settings, name)}, {merits(settings, live=live):.2f}")
    return settings


def report(settings: TrackerSettings) -> None:
    for scene in (*FITTED, *CHECKED):
        scores = [score_scene(settings, scene, detector) for detector in DETECTORS]
        print(f"{scene:16}", *("{:.1f} {:.2f} {:.1f} |".format(*one) for one in scores))
    print(*("{} {:.3f} {:.3f}".format(name, *score_replay(settings, name)) for name in REPLAYS))
    print(
        *(
            f"{name}, as a street {score_street(settings, name):.1f}"
            for name in ("validation", "WARD")
        )
    )


def write(settings: TrackerSettings) -> None:
    source = Path(inspect.getfile(TrackerSettings))
    text = source.read_text()
    for field in fields(settings):
        value = float(getattr(settings, field.name))
        text = re.sub(rf"(?m)^(    {field.name}: float = )\S+", rf"\g<1>{value}", text)
    source.write_text(text)


if __name__ == "__main__":
    chosen = arguments()
    fitted = fit(TrackerSettings(), chosen or [field.name for field in fields(TrackerSettings)])
    report(fitted)
    if "--write" in sys.argv:
        write(fitted)

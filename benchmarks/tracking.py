"""IDF1 on true boxes, beside ByteTrack: `python -m benchmarks.tracking`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker

from benchmarks.report import publish, table
from benchmarks.sequences import RETURNS, SEQUENCES, idf1, labelled_frames
from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.cameras.tracker import LINK_WINDOW

Update = Callable[[np.ndarray, np.ndarray, float], np.ndarray]


def ours(window: float) -> Update:
    tracker = MultiCameraTracker(ReIdentifier(), link_window=window)
    return lambda picture, xyxy, time: tracker.update("camera", picture, xyxy, time=time)


def byte_track() -> Update:
    tracker = ByteTrackTracker(lost_track_buffer=90, minimum_consecutive_frames=1)

    def update(_: np.ndarray, xyxy: np.ndarray, time: float) -> np.ndarray:
        found = tracker.update(Detections(xyxy, data={"row": np.arange(len(xyxy))}), timestamp=time)
        ids = np.full(len(xyxy), -1)
        if len(found):
            ids[found.data["row"]] = found.tracker_id
        return ids

    return update


TRACKERS: dict[str, Callable[[], Update]] = {
    "reid-sdk": partial(ours, LINK_WINDOW),
    "reid-sdk, `link_window=3`": partial(ours, 3),
    "ByteTrack": byte_track,
}
ROWS = [
    ("Returns joined", "reid-sdk"),
    ("Returns joined", "ByteTrack"),
    *(("As published", name) for name in TRACKERS),
]


def score(sequence: str) -> dict[tuple[str, str, bool], float]:
    """By labels, tracker, and whether it was blind for two seconds of every five."""
    runs = {(name, blind): new() for name, new in TRACKERS.items() for blind in (False, True)}
    pairs: dict[tuple[str, bool], Counter[tuple[int, int]]] = {run: Counter() for run in runs}
    boxes: Counter[tuple[str, bool]] = Counter()
    for frame, people, xyxy in labelled_frames(sequence):
        for run, update in runs.items():
            shown = slice(0 if run[1] and frame.offset % 5 >= 3 else None)
            ids = update(frame.picture, xyxy[shown], frame.offset)
            pairs[run].update(zip(people[shown][ids >= 0], ids[ids >= 0], strict=True))
            boxes[run] += len(ids) + np.count_nonzero(ids >= 0)
    labels = {"As published": None, "Returns joined": RETURNS.get(sequence)}
    return {
        (label, *run): idf1(pairs[run], boxes[run], same)
        for label, same in labels.items()
        for run in runs
    }


def main() -> None:
    scores, rows = [score(sequence) for sequence in SEQUENCES], []
    for labels, name in ROWS:
        row = {"Labels": labels, "Tracker": name}
        for title, blind in (("IDF1", False), ("With blind gaps", True)):
            each = [one[labels, name, blind] for one in scores]
            row[title] = f"{np.mean(each):.1f} ({each[0]:.1f}, {each[1]:.1f})"
        rows.append(row)
    publish("tracking", table(rows))


if __name__ == "__main__":
    main()

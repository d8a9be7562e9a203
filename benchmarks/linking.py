"""Links across cameras, over pairs of tracks: `python -m benchmarks.linking`.

Each person's pictures from one camera make a track. Tracks come one a second, in a shuffled order.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.report import publish, table
from benchmarks.research_data import MARKET, TESTING
from reid_sdk import ReIdentifier
from reid_sdk.cameras import History, MultiCameraTracker
from reid_sdk.images import decode, find_images

FRAMES, STEP = 9, 0.1  # of a track at most, and the seconds between them

Picture = tuple[Path, object, object]  # with its person and camera


def market() -> list[Picture]:
    paths = find_images(MARKET / "bounding_box_test")
    return [(p, p.name[:4], p.name[6]) for p in paths if not p.name.startswith(("-1", "0000"))]


def replay(pictures: Iterable[Picture]) -> tuple[list[object], list[int], list[int]]:
    """Each track's person, the ID that its last frame was given, and its final ID."""
    tracks: dict[tuple[object, object], list[Path]] = {}
    for path, person, camera in pictures:
        tracks.setdefault((person, camera), []).append(path)
    keys, history, ends = list(tracks), History(), []
    keys = [keys[at] for at in np.random.default_rng(0).permutation(len(keys))]
    with ReIdentifier() as reid:
        tracker = MultiCameraTracker(reid)
        for second, key in enumerate(keys):
            for at, path in enumerate(tracks[key][:FRAMES]):
                crop, time = decode(path), second + at * STEP
                box = [0, 0, *crop.shape[1::-1]]
                seen = tracker.observe(str(key[1]), crop, box, time=time, track_ids=[second])
            ends.append((int(seen.people[0]), int(seen.tracks[0]), time))
            if second == len(keys) - 1:
                tracker.finish()
            for event in tracker.events():
                history.add(event)
    final = [history.person(track, time) for _, track, time in ends]
    return [person for person, _ in keys], [person for person, _, _ in ends], final


def precision_and_recall(people: Sequence[object], ids: Sequence[int]) -> str:
    def pairs(labels: Iterable[Hashable]) -> int:
        return sum(math.comb(count, 2) for count in Counter(labels).values())

    right = pairs(both for both in zip(people, ids, strict=True) if both[1] > 0)
    return f"{right / max(1, pairs(i for i in ids if i > 0)):.3f}, {right / pairs(people):.3f}"


def main() -> None:
    sets = {"Market-1501 test": market(), "WARD": [row[:3] for row in TESTING["ward"]()][::2]}
    rows = []
    for name, pictures in sets.items():
        people, at_once, final = replay(pictures)
        rows.append(
            {
                "Set": name,
                "People": len(set(people)),
                "Tracks": f"{len(people):,}",
                "Precision, recall: final IDs": precision_and_recall(people, final),
                "As each track ended": precision_and_recall(people, at_once),
            }
        )
    publish("linking", table(rows))


if __name__ == "__main__":
    main()

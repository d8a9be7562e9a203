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
from benchmarks.research_data import MARKET, TESTING, training_sets
from reid_sdk import ReIdentifier
from reid_sdk.cameras import History, MultiCameraTracker
from reid_sdk.images import decode, find_images

FRAMES, STEP = 9, 0.1  # of a track at most, and the seconds between them

type Picture = tuple[Path, object, object]  # with its person and camera


def market(part: str = "test") -> list[Picture]:
    paths = find_images(MARKET / f"bounding_box_{part}")
    return [(p, p.name[:4], p.name[6]) for p in paths if not p.name.startswith(("-1", "0000"))]


def ward() -> list[Picture]:
    return [row[:3] for row in TESTING["ward"]()][::2]


def crowd() -> list[Picture]:
    """Validation people and WARD's, among VIPeR's 632: as many people as Market's test has."""
    viper = [
        (path, f"viper {who}", f"viper {camera}") for path, who, camera, _ in TESTING["viper"]()
    ]
    return [*validation(), *ward(), *viper]


def validation() -> list[Picture]:
    """The people whom the bundled model's training held out, where their cameras are known."""
    from training.data.sets import read_sets
    from training.engine.checkpoint import Checkpoint

    recipe = Checkpoint.load("default").recipe
    split = recipe.validation_share, recipe.validation_limit, recipe.seed
    _, held = read_sets(training_sets(), *split)
    pairs = zip(held.samples, held.labels.tolist(), strict=True)
    return [(s.path, who, f"{held.sets[who]}/{s.camera}") for s, who in pairs if s.camera]


def shuffled_tracks(pictures: Iterable[Picture]) -> list[tuple[object, str, dict[float, Path]]]:
    """Each track's person and camera, and its pictures by time."""
    tracks: dict[tuple[object, str], list[Path]] = {}
    for path, person, camera in pictures:
        tracks.setdefault((person, str(camera)), []).append(path)
    keys = list(tracks)
    keys = [keys[at] for at in np.random.default_rng(0).permutation(len(keys))]
    return [
        (*key, {second + at * STEP: path for at, path in enumerate(tracks[key][:FRAMES])})
        for second, key in enumerate(keys)
    ]


def replay(pictures: Iterable[Picture]) -> tuple[list[object], list[int], list[int]]:
    """Each track's person, the ID that its last frame was given, and its final ID."""
    tracks, history, ends = shuffled_tracks(pictures), History(), []
    with ReIdentifier() as reid:
        tracker = MultiCameraTracker(reid)
        for key, (_, camera, shots) in enumerate(tracks):
            for time, path in shots.items():
                box = [0, 0, *(crop := decode(path)).shape[1::-1]]
                seen = tracker.observe(camera, crop, box, time=time, track_ids=[key])
            ends.append((int(seen.people[0]), int(seen.tracks[0]), time))
            if key == len(tracks) - 1:
                tracker.finish()
            for event in tracker.events():
                history.add(event)
    final = [history.person(track, time) for _, track, time in ends]
    return [person for person, _, _ in tracks], [person for person, _, _ in ends], final


def pair_scores(people: Sequence[object], ids: Sequence[int]) -> tuple[float, float]:
    """Precision and recall. An ID under 1 is none."""

    def pairs(labels: Iterable[Hashable]) -> int:
        return sum(math.comb(count, 2) for count in Counter(labels).values())

    right = pairs(both for both in zip(people, ids, strict=True) if both[1] > 0)
    return right / max(1, pairs(i for i in ids if i > 0)), right / pairs(people)


def main() -> None:
    rows = []
    for name, pictures in {"Market-1501 test": market(), "WARD": ward()}.items():
        people, at_once, final = replay(pictures)
        rows.append(
            {
                "Set": name,
                "People": len(set(people)),
                "Tracks": f"{len(people):,}",
                "Precision, recall: final IDs": "{:.3f}, {:.3f}".format(
                    *pair_scores(people, final)
                ),
                "As each track ended": "{:.3f}, {:.3f}".format(*pair_scores(people, at_once)),
            }
        )
    publish("linking", table(rows))


if __name__ == "__main__":
    main()

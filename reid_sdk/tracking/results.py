"""What `reid track` found: streamed as it happens, and written at the end with the final IDs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from reid_sdk.cameras import Event, History, TrackedBoxes
from reid_sdk.io.files import replacing
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.feeds import Feed
from reid_sdk.video.frames import Frame

type Row = dict[str, Any]


def box_rows(feed: Feed, frame: Frame, found: Detections, seen: TrackedBoxes) -> list[Row]:
    return [
        {
            "camera": feed.camera,
            "source": feed.source,
            "frame": frame.number,
            "offset": frame.offset,
            "time": None if feed.start is None else feed.time(frame),
            "track": track,
            "person": None if person < 0 else person,
            "name": name,
            "box": box,
            "score": score,
        }
        for box, score, person, track, name in zip(
            found.xyxy.round(1).tolist(),
            found.scores.round(3).tolist(),
            seen.people.tolist(),
            seen.tracks.tolist(),
            seen.names,
            strict=True,
        )
        if track >= 0
    ]


def event_row(event: Event) -> Row:
    fields = {name: value for name, value in asdict(event).items() if value is not None}
    return {"event": fields.pop("kind"), **fields}


def write_rows(rows: Iterable[Row], file: TextIO) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)
    file.flush()


def read_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def final_rows(log: Path) -> Iterator[Row]:
    """The boxes of a log, each with the ID and name that its events leave it."""
    history = History()
    for row in read_rows(log):
        if "event" in row:
            history.add(Event(row.pop("event"), **row))
    for row in read_rows(log):
        if "event" not in row:
            time = row["offset"] if row["time"] is None else row["time"]
            person = history.person(row["track"], time)
            yield row | {"person": None if person < 0 else person, "name": history.name(person)}


def split_by_feed(rows: Iterable[Row], feeds: Sequence[Feed], folder: Path) -> dict[Feed, Path]:
    """Sort rows into one file for each feed, in bounded memory."""
    paths = {(feed.camera, feed.source): folder / f"{at}.jsonl" for at, feed in enumerate(feeds)}
    for path in paths.values():
        path.touch()
    for key, own in groupby(rows, lambda row: (row["camera"], row["source"])):
        with paths[key].open("a", encoding="utf-8") as file:
            write_rows(own, file)
    return {feed: paths[feed.camera, feed.source] for feed in feeds}


def write_json_lines(rows: Iterable[Row], path: Path) -> None:
    with replacing(path, private=True) as draft, draft.open("w", encoding="utf-8") as file:
        write_rows(rows, file)


def write_mot(rows: Iterable[Row], path: Path) -> None:
    with replacing(path, private=True) as draft, draft.open("w", encoding="utf-8") as file:
        for row in rows:
            if row["person"] is not None:
                x1, y1, x2, y2 = row["box"]
                box = f"{x1},{y1},{x2 - x1:.1f},{y2 - y1:.1f}"
                file.write(f"{row['frame']},{row['person']},{box},{row['score']},-1,-1,-1\n")


class Names:
    """Each feed's file: the name asked for, with the camera's added if there are several."""

    def __init__(self, path: Path, *, several: bool) -> None:
        self._path, self._several = path, several
        self._given: dict[Feed, Path] = {}

    def of(self, feed: Feed) -> Path:
        if not self._several:
            return self._path
        if feed not in self._given:
            camera = re.sub(r"[^\w-]+", "_", feed.camera).strip("_")[:60]
            taken = {path.stem.casefold() for path in self._given.values()}
            stem, number = f"{self._path.stem}-{camera}", 1
            while stem.casefold() in taken:
                number += 1
                stem = f"{self._path.stem}-{camera}-{number}"
            self._given[feed] = self._path.with_name(stem + self._path.suffix)
        return self._given[feed]

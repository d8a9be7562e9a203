"""Pairing what `reid track --out` wrote with each camera's truth."""

from __future__ import annotations

import json
import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid_sdk.datasets.mot import COLUMNS, read_mot
from reid_sdk.errors import DatasetError
from reid_sdk.evaluation.tracking import View

log = logging.getLogger(__name__)

type Named = tuple[str | None, Path]  # a camera, if one is given, and its file


class _Tracked(NamedTuple):
    camera: str
    source: str
    rows: np.ndarray


def read_views(tracks: Iterable[Named], truth: Iterable[Named]) -> dict[str, View]:
    """A truth is named for its camera or its recording's file, unless there is only one of each."""
    tracked = [one for camera, path in tracks for one in _read_tracks(camera, path)]
    views, used = dict[str, View](), set[int]()
    for name, path in truth:
        at = _find(name, path, tracked)
        if at in used:
            raise DatasetError(f"{path}: {tracked[at].camera} has a truth already")
        used.add(at)
        rows = read_mot(path)
        if not len(rows) or (rows[:, 1] < 0).any():
            raise DatasetError(f"{path}: a truth needs boxes, each with an ID of 0 or more")
        views[name or tracked[at].camera] = View(rows, tracked[at].rows)
    for at, one in enumerate(tracked):
        if at not in used:
            log.warning("%r has no truth, so it is not scored.", one.source)
    return views


def _find(name: str | None, truth: Path, tracked: list[_Tracked]) -> int:
    found = [
        at
        for at, one in enumerate(tracked)
        if name in (None, one.camera, one.source, Path(one.source).name)
    ]
    if len(found) == 1:
        return found[0]
    cameras = [one.camera for one in tracked]
    names = [one.camera if cameras.count(one.camera) == 1 else one.source for one in tracked]
    raise DatasetError(f"{truth}: give it as NAME={truth}, with one of {', '.join(names)}")


def _read_tracks(camera: str | None, path: Path) -> list[_Tracked]:
    if path.suffix.lower() == ".jsonl":
        return _read_json_lines(path)
    rows = read_mot(path)
    if len(rows) and (rows[:, 1] < 0).all():
        raise DatasetError(f"{path}: its boxes have no IDs; give what reid track --out wrote")
    return [_Tracked(camera or path.stem, str(path), rows[rows[:, 1] >= 0])]


def _read_json_lines(path: Path) -> list[_Tracked]:
    cells = defaultdict[tuple[str, str], array](lambda: array("d"))
    try:
        with path.open(encoding="utf-8-sig") as file:
            for row in map(json.loads, filter(str.strip, file)):
                own, (x1, y1, x2, y2) = cells[row["camera"], row["source"]], row["box"]
                if row["person"] is not None:
                    own.extend([row["frame"], row["person"], x1, y1, x2 - x1, y2 - y1])
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{path}: not the final IDs that reid track --out writes") from error
    if not cells:
        raise DatasetError(f"{path}: it is empty, so nobody was tracked")
    tracked = []
    for (camera, source), own in cells.items():
        rows = np.pad(np.reshape(own, (-1, 6)), ((0, 0), (0, COLUMNS - 6)), constant_values=np.nan)
        tracked.append(_Tracked(camera, source, rows[np.argsort(rows[:, 0], kind="stable")]))
    return tracked

"""What the demo does, in the calls that a program of your own would make."""

from __future__ import annotations

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.demo.footage import Walk, film, snapshot
from reid_sdk.gallery import Match
from reid_sdk.images import encode_jpeg
from reid_sdk.images.figures import draw_figure
from reid_sdk.indexing import index_images
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.investigation.report import Report
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.tracking.run import TrackingRun
from reid_sdk.tracking.summary import Summary
from reid_sdk.video.detectors import detector_for_each
from reid_sdk.video.feeds import recorded_feeds
from reid_sdk.video.recordings import Recording
from reid_sdk.visits import count_visits
from reid_sdk.visualize.sheets import match_tiles, write_sheet

PEOPLE, CAMERAS = 24, ("door", "hall", "yard")
SOUGHT = (0, 1, PEOPLE)  # the last is on no camera
START, SECONDS, FPS = datetime(2026, 5, 4, 8, tzinfo=UTC).timestamp(), 12, 10
ANA = 9
# Figures in unlike clothes. Two go to the yard, one comes from it, and one never gets there.
WALKS = {
    "door": [Walk(ANA, 0, 150), Walk(12, 1.2, 120), Walk(21, 7.2, 160, True), Walk(23, 6, 110)],
    "yard": [Walk(21, 0, 140, True), Walk(ANA, 6, 115), Walk(12, 7.2, 155)],
}


class Followed(NamedTuple):
    summary: Summary
    videos: list[Path]
    visitors: int
    query: Path
    sightings: list[Match]
    report: Path
    gallery: Path


def search_crops(out: Path) -> tuple[Path, list[Match], Path]:
    """Index crops and search them. Return one query, its matches, and a sheet of all queries."""
    files = [
        (_draw(out / "crops" / name / f"figure-{person:02}.jpg", person, camera), name)
        for camera, name in enumerate(CAMERAS)
        for person in range(PEOPLE)
    ]
    queries = [_draw(out / f"query-{person:02}.jpg", person, len(CAMERAS)) for person in SOUGHT]
    with ReIdentifier() as reid:
        index_images(reid, files)
        results = list(zip(queries, reid.search(queries, k=6), strict=True))
        rows = [match_tiles(reid.gallery, query, matches) for query, matches in results]
    title = "Drawn figures. The last query is of nobody in the gallery."
    write_sheet(rows, out / "sheet.png", title)
    return *results[0], out / "sheet.png"


def follow_footage(out: Path) -> Followed:
    """Track people across two cameras, index the videos, and report where one of them was."""
    out = out / "drawn"  # since `out` may hold a door.mp4 or a people.db of the user's
    recordings = []
    for number, (camera, walks) in enumerate(WALKS.items()):
        boxes = film(out / f"{camera}.mp4", number, walks, SECONDS)
        recordings.append(Recording(out / f"{camera}.mp4", camera, START, boxes))
    query, report, gallery = out / "ana.jpg", out / "report.html", out / "people.db"
    query.write_bytes(encode_jpeg(snapshot(ANA, camera=0)))

    run = TrackingRun(
        recorded_feeds(recordings), [], fps=FPS, out=out / "tracks.jsonl", video=out / "tracked.mp4"
    )
    with ReIdentifier() as reid:
        reid.enroll("Ana", query)
        with MultiCameraTracker(reid, live=False) as tracker:
            run.run(tracker, detector_for_each(), threading.Event())

    with ReIdentifier(gallery=gallery) as reid:
        for recording in recordings:
            index_recording(reid, recording, IndexOptions())
        sightings = reid.sightings(query).matches
        entries = [match.entry for match in sightings]
        Report(reid.gallery, entries, title="Where Ana was seen", query=query).save(report)
        visitors = count_visits(reid.gallery).visitors
    videos = [path for path in run.written if path.suffix == ".mp4"]
    return Followed(run.summary, videos, visitors, query, sightings, report, gallery)


def _draw(path: Path, person: int, camera: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jpeg(draw_figure(person, camera)))
    return path

"""`reid track`."""

from __future__ import annotations

import sys
import threading
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker, Site
from reid_sdk.cameras.tracker import KEEP, LINK_WINDOW
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_table, print_terms
from reid_sdk.cli.run import printable
from reid_sdk.tracking.run import TrackingRun
from reid_sdk.tracking.summary import Summary
from reid_sdk.video.detectors import DEFAULT, detector_for_each
from reid_sdk.video.feeds import parse_sources, recorded_feeds
from reid_sdk.video.frames import DEFAULT_FPS, Sampler
from reid_sdk.video.recordings import prepare_recordings

SOURCES = "Videos, folders of frames, webcam numbers or stream addresses. CAMERA=SOURCE names one."
CUT_SHORT = "Stopped before the end of the recordings: the results cover only what was read."
MOST_LISTED, MOST_FIXTURES = 30, 5


def track(
    sources: Annotated[list[str], typer.Argument(help=SOURCES)],
    out: Annotated[
        Path | None, typer.Option(help="Write the final IDs here: .jsonl, or .txt for MOT text.")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="Write an annotated video here.")] = None,
    gallery: Annotated[
        str | None, typer.Option(envvar="REID_GALLERY", help="Keep IDs here, and use its names.")
    ] = None,
    recordings: video_options.RecordingsOption = None,
    time: options.TimeOption = None,
    site: video_options.SiteOption = None,
    fps: video_options.FpsOption = DEFAULT_FPS,
    frame_rate: video_options.FrameRateOption = None,
    detector: video_options.DetectorOption = DEFAULT,
    detections: video_options.DetectionsOption = None,
    min_score: video_options.MinScoreOption = 0,
    min_height: video_options.MinHeightOption = 0,
    link_window: video_options.LinkWindowOption = LINK_WINDOW,
    keep: video_options.KeepOption = KEEP,
    keep_pictures: video_options.KeepPicturesOption = False,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Give each person one ID across videos and live streams. Ctrl-C stops and saves."""
    Sampler(fps)
    layout = Site.load(site) if site else None
    found, streams = parse_sources(sources)
    feeds = recorded_feeds(prepare_recordings(found, recordings, time, detections, frame_rate))
    if layout and all(stream.camera for stream in streams):  # others are named as they connect
        layout.report_unused_masks([f.camera for f in feeds] + [s.camera for s in streams])
    also_read = recordings, site, gallery, model, detector
    run = TrackingRun(feeds, streams, fps=fps, out=out, video=video, also_read=also_read)
    detector_of = detector_for_each(detector, device, min_score=min_score, min_height=min_height)
    for recording in [feed.recording for feed in feeds] + [None] * bool(streams):
        detector_of(recording)  # so that a bad one stops the run now, and not hours in
    for feed in feeds:
        if feed.recording and feed.start is None:
            video_options.report_unknown_start(feed.recording.path, recordings)
    with (
        ReIdentifier(model, device=device, gallery=gallery) as reid,
        MultiCameraTracker(
            reid,
            site=layout,
            link_window=link_window,
            keep=keep,
            keep_pictures=keep_pictures,
            live=run.is_live,
        ) as tracker,
        video_options.stopping() as stop,
        tqdm(unit=" frames", disable=None if out else True) as bar,
    ):
        with bar.external_write_mode():
            print_terms(reid, model)
        if seconds is not None and seconds < threading.TIMEOUT_MAX:
            timer = threading.Timer(seconds, stop.set)
            timer.daemon = True
            timer.start()
        run.run(tracker, detector_of, stop, bar.update)
    with redirect_stdout(sys.stderr):
        _print_summary(run.summary, layout)
    for path in run.written:
        print(f"Wrote {printable(str(path))}", file=sys.stderr)
    if run.is_cut_short:
        print(CUT_SHORT, file=sys.stderr)


def _print_summary(summary: Summary, site: Site | None) -> None:
    visitors, when = summary.visitors(), "" if summary.is_whole else " in the latest tracks"
    count = "1 person" if len(visitors) == 1 else f"{len(visitors)} people"
    longest = {one.person for one in sorted(visitors, key=lambda v: -v.seconds)[:MOST_LISTED]}
    shown = f" The {MOST_LISTED} who stayed longest:" if len(visitors) > MOST_LISTED else ""
    print(f"Saw {count}{when}.{shown}")
    print_table(
        [
            asdict(one) | {"seconds": f"{one.seconds:.1f}", "cameras": ", ".join(one.cameras)}
            for one in visitors
            if one.person in longest
        ]
    )
    if site and (apart := summary.kept_apart(site)):
        print(
            f"Nobody on {printable(', '.join(apart))} was linked to another camera. "
            "If cameras see the same place, the site file must list them under overlaps."
        )
    fixtures = sorted(summary.fixtures(), key=lambda fixture: -fixture.seconds)
    for camera, box, seconds in fixtures[:MOST_FIXTURES]:
        print(
            f"{printable(camera)}: something stood at {[*map(int, box)]} for {seconds:.0f} s. "
            "If it is no person, mask that box in a site file."
        )

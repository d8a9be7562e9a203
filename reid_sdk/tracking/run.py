"""Running a detector and a tracker over recordings and streams, and writing the results."""

from __future__ import annotations

import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import takewhile
from pathlib import Path
from typing import TextIO

from reid_sdk.cameras import Event, MultiCameraTracker
from reid_sdk.io.outputs import refuse_overwriting, set_aside
from reid_sdk.tracking import results
from reid_sdk.tracking.summary import Summary
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.feeds import Feed, Stream, replay, watch
from reid_sdk.video.frames import Frame, VideoError
from reid_sdk.video.recordings import Recording
from reid_sdk.visualize import annotate

JSON_LINES, MOT = ".jsonl", ".txt"


class TrackingRun:
    """With no `out`, boxes and events go to standard output as they happen.

    With one, they go to `out`.partial, which a run that is killed leaves behind.
    """

    def __init__(
        self,
        feeds: Sequence[Feed],
        streams: Sequence[Stream],
        *,
        fps: float,
        out: Path | None = None,
        video: Path | None = None,
        also_read: Sequence[Path | str | None] = (),
    ) -> None:
        if out and out.suffix.lower() not in (JSON_LINES, MOT):
            raise VideoError(f"{out}: its name must end in {JSON_LINES}, or {MOT} for MOT text")
        if video and video.suffix.lower() not in annotate.SUFFIXES:
            raise VideoError(f"{video}: its name must end in {', '.join(annotate.SUFFIXES)}")
        self._feeds, self._streams, self._fps, self._out = feeds, streams, fps, out
        several = len(feeds) + len(streams) > 1
        is_mot = out and out.suffix.lower() == MOT
        self._texts = results.Names(out, several=several) if out and is_mot else None
        self._videos = video and results.Names(video, several=several)
        recordings = [feed.recording for feed in feeds if feed.recording]
        inputs = [path for one in recordings for path in (one.path, one.detections)]
        outputs = [n.of(feed) for n in (self._texts, self._videos) if n for feed in feeds]
        refuse_overwriting([out, video, *outputs], [*inputs, *also_read])
        if video and self._videos:
            for path in map(self._videos.of, feeds) if several else [video]:
                annotate.spare_recording(path)
        self.written: list[Path] = []
        self.is_cut_short = False  # whether it was stopped before the end of a recording
        self._reached: dict[Feed, int] = {}  # each one's last frame
        self._sinks: list[TextIO] = []
        self.summary = Summary()

    @property
    def is_live(self) -> bool:
        """Whether IDs are wanted as the frames go by, and not only at the end."""
        return bool(self._streams) or not self._out

    def run(
        self,
        tracker: MultiCameraTracker,
        detector: Callable[[Recording | None], Detector],
        stop: threading.Event,
        progress: Callable[[], object] = lambda: None,
    ) -> None:
        with tempfile.TemporaryDirectory() as folder:
            out, redrawn = self._out, self._videos and self._feeds
            spool = out.with_name(f"{out.name}.partial") if out else Path(folder, "log")
            spool.parent.mkdir(parents=True, exist_ok=True)
            set_aside(spool)
            spool.touch(0o600)
            try:
                with spool.open("w", encoding="utf-8") as file:
                    self._sinks = [file] if out else [sys.stdout, file] if redrawn else [sys.stdout]
                    for frames in self._replays(stop):
                        self._track(frames, tracker, detector, progress)
                    if self._streams and not stop.is_set():
                        detector(None)  # before connecting, since it may take a download
                        with closing(watch(self._streams, self._fps, stop)) as live:
                            self._track(live, tracker, detector, progress)
            finally:
                if not self._reached:
                    spool.unlink(missing_ok=True)
            if not self._reached:
                raise VideoError("stopped before the first frame")
            self._write_final(spool, Path(folder))
            spool.unlink()

    def _replays(self, stop: threading.Event) -> Iterator[Iterator[tuple[Feed, Frame]]]:
        """Recordings with a start share a clock. Each of the others has one of its own."""
        timed = [feed for feed in self._feeds if feed.start is not None]
        groups = [timed, *([feed] for feed in self._feeds if feed.start is None)]
        for group in filter(None, groups):
            yield self._replay(group, stop)

    def _replay(self, group: list[Feed], stop: threading.Event) -> Iterator[tuple[Feed, Frame]]:
        for one in replay(group, self._fps):
            if stop.is_set():
                self.is_cut_short = True
                return
            yield one

    def _track(
        self,
        frames: Iterable[tuple[Feed, Frame]],
        tracker: MultiCameraTracker,
        detector: Callable[[Recording | None], Detector],
        progress: Callable[[], object],
    ) -> None:
        """Follow frames that share a clock."""
        detectors: dict[str, Detector] = {}
        with ExitStack() as stack:
            writers = {}
            for feed, frame in frames:
                if feed not in self._reached:
                    detectors[feed.camera] = detector(feed.recording)
                    if self._videos and not feed.recording:  # a stream cannot be read twice
                        self.written.append(self._videos.of(feed))
                        writers[feed] = stack.enter_context(annotate.annotating(self.written[-1]))
                found = detectors[feed.camera](frame)
                seen = tracker.observe(
                    feed.camera,
                    frame.picture,
                    found.xyxy,
                    time=feed.time(frame),
                    scores=found.scores,
                )
                rows = results.box_rows(feed, frame, found, seen)
                self._emit(tracker.events(), rows)
                if feed in writers:
                    writers[feed](frame, rows)
                self._reached[feed] = frame.number
                progress()
        tracker.new_clock()
        self._emit(tracker.events(), [])

    def _emit(self, events: list[Event], rows: list[results.Row]) -> None:
        self.summary.add(events, rows)
        for sink in self._sinks:
            results.write_rows([*map(results.event_row, events), *rows], sink)

    def _write_final(self, spool: Path, folder: Path) -> None:
        if self._out and not self._texts:
            results.write_json_lines(results.final_rows(spool), self._out)
            self.written.append(self._out)
        if not self._texts and not self._videos:
            return
        parts = results.split_by_feed(results.final_rows(spool), list(self._reached), folder)
        for feed, part in parts.items():
            if self._texts:
                self.written.append(self._texts.of(feed))
                results.write_mot(results.read_rows(part), self.written[-1])
            if self._videos and feed.recording:
                self.written.append(self._videos.of(feed))
                last = self._reached[feed]
                frames = takewhile(lambda frame: frame.number <= last, feed.read(self._fps))  # noqa: B023
                annotate.annotate(frames, results.read_rows(part), self.written[-1])

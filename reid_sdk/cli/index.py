"""`reid index`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from reid_sdk import Filter, ReIdentifier
from reid_sdk.cameras import Site
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_skipped, print_terms
from reid_sdk.cli.run import printable
from reid_sdk.errors import ClaimError, ImageError, ReidError
from reid_sdk.indexing.crops import IndexReport, describe, index_images
from reid_sdk.indexing.files import find_files
from reid_sdk.indexing.recordings import IndexOptions, TakenError, index_recording
from reid_sdk.video import files as videos
from reid_sdk.video.detectors import DEFAULT
from reid_sdk.video.frames import DEFAULT_FPS, VideoError
from reid_sdk.video.recordings import Recording, in_capture_order, prepare_recordings


def index(
    paths: Annotated[list[Path], typer.Argument(help="Crops of people, videos, or folders.")],
    gallery: options.GalleryOption,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    camera: options.CameraOption = None,
    camera_folders: Annotated[
        bool, typer.Option("--camera-folders", help="Each folder's name is a camera.")
    ] = False,
    time: options.TimeOption = None,
    recordings: video_options.RecordingsOption = None,
    site: video_options.SiteOption = None,
    fps: video_options.FpsOption = DEFAULT_FPS,
    frame_rate: video_options.FrameRateOption = None,
    detector: video_options.DetectorOption = DEFAULT,
    detections: video_options.DetectionsOption = None,
    min_score: video_options.MinScoreOption = 0,
    min_height: video_options.MinHeightOption = 0,
) -> None:
    """Add pictures and videos to a gallery. Run it again to resume, or to add what is new."""
    if camera and camera_folders:
        raise ReidError("give --camera or --camera-folders, not both")
    if table := next((path for path in paths if _is_table(path)), None):
        raise ReidError(f"{table}: give the videos' folder, and this list as --recordings")
    layout = Site.load(site) if site else None
    chosen = IndexOptions(fps, detector, device, min_score, min_height, layout)
    pictures, films = find_files(paths, camera, camera_folders=camera_folders)
    if time and len({film.camera for film in films}) < len(films):
        raise ReidError("--time would start all of a camera's videos at once: use --recordings")
    films = in_capture_order(prepare_recordings(films, recordings, time, detections, frame_rate))
    if layout:
        layout.report_unused_masks(film.camera for film in films)
    with ReIdentifier(model, device=device, gallery=gallery) as reid:
        print_terms(reid, model)
        with tqdm(total=len(pictures), unit="file", disable=None if pictures else True) as bar:
            report = index_images(reid, pictures, time=time, progress=bar.update)
        read = _index_videos(reid, films, chosen, report, recordings)
        for failure in report.failures:
            print_skipped(failure)
        if report.failures and not report.added and not report.unchanged and not read:
            raise ImageError("none of the files could be read")
        print(
            f"Added {report.added}, already held {report.unchanged}, "
            f"skipped {len(report.failures)}. The gallery has {len(reid.gallery)} entries."
        )


def _is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv" and path.is_file()


def _index_videos(
    reid: ReIdentifier,
    films: list[Recording],
    chosen: IndexOptions,
    report: IndexReport,
    table: Path | None,
) -> int:
    """Return how many were read, or are being read by another process."""
    read = taken = 0
    with video_options.stopping() as stop:
        for film in films:
            name = printable(film.path.name)
            try:
                total = videos.duration(film.path)
                with tqdm(desc=name, total=total and round(total), unit="s", disable=None) as bar:
                    added = index_recording(
                        reid,
                        film,
                        chosen,
                        stop=stop,
                        progress=lambda offset: bar.update(round(offset) - bar.n),
                    )
            except TakenError:
                taken += 1
                continue
            except (VideoError, ImageError, ClaimError) as error:
                report.failures.append(ImageError(str(error)))
                continue
            read += 1
            report.added += added or 0
            report.unchanged += added is None
            own = reid.gallery.entries(Filter(source=describe(film.path, read=False).path), limit=1)
            if own and own[0].time is None:
                video_options.report_unknown_start(film.path, table)
            if stop.is_set():
                raise ReidError(f"stopped in {film.path}: the same command carries on from there")
    if taken:
        print(f"Left {taken} of the recordings to other processes, which are indexing them.")
    return read + taken

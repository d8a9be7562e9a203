"""A site's crops and videos, as one list of pictures with their cameras and tracks."""

from __future__ import annotations

import csv
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from reid_sdk.datasets import Sample, read_unlabelled
from reid_sdk.errors import DatasetError, ImageError, ReidError
from reid_sdk.images import decode, find_images, folders
from reid_sdk.indexing import describe
from reid_sdk.tracking.training_crops import training_crops
from reid_sdk.video import files as videos
from reid_sdk.video.detectors import detector_for_each
from reid_sdk.video.frames import VideoError
from reid_sdk.video.recordings import Recording, prepare_recordings

log = logging.getLogger(__name__)

MOST_PICTURES = 50_000  # clustering compares every pair


def list_footage(
    data: Path,
    work: Path,
    most: int,
    seconds: float,
    detector: str,
    detections: list[Path] | None,
    skipped: Callable[[ReidError], object] = log.warning,
) -> Path:
    """Write a CSV of at most `most` pictures into `work`. Videos get `seconds` between them."""
    files = list(find_images(data, folders.SUFFIXES | videos.SUFFIXES))
    clips = [file for file in files if file.suffix.lower() in videos.SUFFIXES]
    samples = [] if clips and clips == files else read_unlabelled(data)
    detect, end = detector_for_each(detector), time.monotonic() + seconds
    recordings = [Recording(clip, _camera(clip, data)) for clip in clips]
    recordings = prepare_recordings(recordings, None, None, detections)
    for at, recording in enumerate(recordings):
        share = (end - time.monotonic()) / (len(recordings) - at)
        try:
            samples += training_crops(recording, detect(recording), work / f"video-{at}", share)
        except VideoError as error:
            skipped(error)
    samples = [sample for sample in _first(samples, most) if _readable(sample.path, skipped)]
    if not samples:
        raise DatasetError(f"{data}: found no picture of a person in it")
    listing = work / f"{data.resolve().stem}.csv"  # its name goes into the model's provenance
    with listing.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "camera", "track"])
        table.writerows((path.resolve(), camera, track) for path, track, camera in samples)
    return listing


def _camera(video: Path, root: Path) -> str:
    parts = video.relative_to(root).parts
    return parts[0] if len(parts) > 1 else video.stem


def _first(samples: Sequence[Sample], most: int) -> Sequence[Sample]:
    """The same share from the start of each camera. An even sample would leave people one each."""
    if len(samples) <= most:
        return samples
    advice = "raise --minutes for more" if most < MOST_PICTURES else "that is the most it takes"
    log.warning("Using the first %d of %d pictures; %s.", most, len(samples), advice)
    cameras = defaultdict(list)
    for sample in samples:
        cameras[sample.camera].append(sample)
    return [s for own in cameras.values() for s in own[: math.ceil(len(own) * most / len(samples))]]


def _readable(path: Path, skipped: Callable[[ReidError], object]) -> bool:
    try:
        decode(describe(path).path)
    except ImageError as error:
        skipped(error)
        return False
    return True

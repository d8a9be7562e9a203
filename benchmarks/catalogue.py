"""The figures that `reid models` shows: `python -m benchmarks.catalogue`.

It runs what is in the models' folder, and `detr`. With --publish it rewrites the figures' file too.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from supervision import box_iou_batch

from benchmarks.report import hardware, publish, table
from benchmarks.research_data import DATA, MARKET
from benchmarks.scenes import sequence
from reid_sdk import ReIdentifier, catalogue
from reid_sdk.datasets.mot import corners
from reid_sdk.images import find_images
from reid_sdk.model import NAMED as BUNDLED
from reid_sdk.video.detectors import NAMED, SUBSTITUTE, open_detector
from reid_sdk.video.detectors.base import Detector
from reid_sdk.video.frames import Frame

VIDEOS = {"MOT16-09": 1.3, "PETS09-S2L1": 0.2, "TUD-Campus": 8}  # rates that give about 24 frames
OTHER_EXPORTS = {"yolox-nano": DATA / "detectors/yolox_nano.onnx"}
CROPS, FRAMES, ROUNDS = 128, 4, 5

type Labelled = Sequence[tuple[Frame, np.ndarray]]


def labelled_frames(name: str, fps: float) -> Labelled:
    camera = sequence(name)
    truth = camera.truth[camera.truth[:, 6] != 0]
    return [(frame, corners(truth[truth[:, 0] == frame.number])) for frame in camera.frames(fps)]


def average_precision(detector: Detector, frames: Labelled) -> float:
    """PASCAL VOC's, over all recalls. A box on someone whom the labels leave out is wrong."""
    scores, hits = [], []
    for frame, true in frames:
        found = detector(frame)
        overlaps = box_iou_batch(found.xyxy, true)
        for at in np.argsort(-found.scores):
            scores.append(found.scores[at])
            hits.append(overlaps[at].max(initial=0) >= 0.5)
            if hits[-1]:
                overlaps[:, overlaps[at].argmax()] = 0
    ranked = np.array(hits)[np.argsort(scores)[::-1]]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * envelope[ranked].sum() / sum(len(true) for _, true in frames)


def milliseconds(work: Callable[[], object]) -> float:
    """Of processor time, in the best round."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        work()
        rounds.append(time.process_time() - start)
    return 1000 * min(rounds)


def _detect(detector: Detector, frames: Sequence[Frame]) -> None:
    for frame in frames:
        detector(frame)


def measure() -> catalogue.Figures:
    times, precisions = {}, {}
    crops = list(find_images(MARKET / "query"))[:CROPS]
    for model in catalogue.list_models():
        if model.downloaded:
            with ReIdentifier(model.name, device="cpu") as reid:
                times[model.name] = round(milliseconds(partial(reid.embed, crops)) / CROPS, 2)
    videos = [labelled_frames(name, rate) for name, rate in VIDEOS.items()]
    large = [frame for frame, _ in videos[0][:FRAMES]]
    for name, named in NAMED.items():
        if name in OTHER_EXPORTS or name == SUBSTITUTE or named.source.is_kept():
            detector = open_detector(str(OTHER_EXPORTS.get(name, name)), "cpu")
            precisions[name] = round(np.mean([average_precision(detector, v) for v in videos]), 1)
            times[name] = round(milliseconds(partial(_detect, detector, large)) / FRAMES, 1)
    processor = hardware().partition(" of ")[2]
    return catalogue.Figures(processor=processor, milliseconds=times, average_precision=precisions)


def main() -> None:
    figures = measure()
    if "--publish" in sys.argv:
        catalogue.FIGURES.write_text(figures.model_dump_json(indent=2) + "\n", encoding="utf-8")
    where = f"Measured on {figures.processor}."
    rows = [
        {"Detector": f"`{name}`", "AP": value, "ms a frame": figures.milliseconds[name]}
        for name, value in figures.average_precision.items()
    ]
    publish("detectors", f"{table(rows)}\n\n{where}")
    rows = [
        {
            "Model": f"`{model.name}`",
            **model.by_split(),
            "ms a crop": figures.milliseconds.get(model.name, ""),
            "MB": f"{model.megabytes:.1f}",
        }
        for model in catalogue.list_models()
        if model.name not in BUNDLED
    ]
    publish("named-models", f"{table(rows)}\n\n{where}")


if __name__ == "__main__":
    main()

"""Every feature through every interface, at three sizes.

`python -m benchmarks.interfaces [FEATURE ...]` times all of `FEATURES`, or those named.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from benchmarks.interfaces_inputs import Inputs
from benchmarks.report import hardware, publish, table
from reid_sdk import Filter, Gallery, ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation import score_model
from reid_sdk.images import find_images
from reid_sdk.indexing import index_images
from reid_sdk.reembedding import reembed as reembed_gallery
from reid_sdk.timing import drawn_frame
from reid_sdk.video.detectors.mot import MotDetections
from reid_sdk.video.files import read_video
from reid_sdk.video.frames import DEFAULT_FPS
from reid_sdk.video.indexing import index_recording
from reid_sdk.video.recordings import Recording

PICTURES, LABELLED = (10, 1_000, 10_000), (100, 1_000, 10_000)
FEW, ENTRIES, SECONDS = (1, 20, 200), (100, 6_000, 60_000), (3, 30, 300)
QUERIES = 100


class Times(NamedTuple):
    """In seconds, and None where the interface lacks the feature."""

    python: float | None = None
    command: float | None = None
    http: float | None = None


def once(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = perf_counter()
    call(*arguments, **options)
    return perf_counter() - start


def usual(call: Callable[..., object], *arguments: object, **options: object) -> float:
    """The median of five calls, or one call if it is long enough to speak for itself."""
    if (first := once(call, *arguments, **options)) > 0.5:
        return first
    return statistics.median(
        once(call, *arguments, **options) for _ in range(1 + 4 * (first < 0.1))
    )


def command(*arguments: object) -> float:
    words = [sys.executable, "-m", "reid_sdk.cli", *map(str, arguments)]
    return once(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)


def embed(inputs: Inputs, size: int) -> Times:
    files, client = inputs.pictures[:size], inputs.served(ENTRIES[0]).client
    return Times(usual(inputs.reid.embed, files), http=usual(client.embed, files))


def boxes(inputs: Inputs, size: int) -> Times:
    scene, client = drawn_frame(size), inputs.served(ENTRIES[0]).client
    return Times(usual(inputs.reid.embed_boxes, *scene), http=usual(client.embed_boxes, *scene))


def enroll(inputs: Inputs, size: int) -> Times:
    (gallery, reid, client), files = inputs.served(ENTRIES[1]), inputs.pictures[-size:]
    times = Times(
        usual(reid.enroll, "new", files),
        command("enroll", "new", *files, "--gallery", gallery),
        usual(client.enroll, "new", files),
    )
    reid.forget("new")
    return times


def index(inputs: Inputs, size: int) -> Times:
    folder = inputs.folder(size)
    return Times(
        _index(folder, inputs.new()), command("index", folder, "--gallery", _filled(inputs, size))
    )


def reindex(inputs: Inputs, size: int) -> Times:
    folder, gallery = inputs.folder(size), _indexed(inputs, size)
    return Times(_index(folder, gallery), command("index", folder, "--gallery", gallery))


def reembed(inputs: Inputs, size: int) -> Times:
    gallery = _indexed(inputs, size)
    return Times(
        once(reembed_gallery, gallery, "default"),
        command("gallery", "reembed", "--gallery", gallery, "--model", "default"),
    )


def search(inputs: Inputs, size: int) -> Times:
    (gallery, reid, client), query = inputs.served(size), inputs.pictures[-1]
    return Times(
        usual(reid.search, query),
        command("search", query, "--gallery", gallery),
        usual(client.search, query),
    )


def rerank(inputs: Inputs, size: int) -> Times:
    (gallery, reid, client), query = inputs.served(size), inputs.pictures[-1]
    options = {"rerank": True, "camera": "c1", "where": Filter(cameras=["c2", "c3"])}
    flags = "--rerank", "--camera", "c1", "--in-camera", "c2", "--in-camera", "c3"
    return Times(
        usual(reid.search, query, **options),
        command("search", query, "--gallery", gallery, *flags),
        usual(client.search, query, **options),
    )


def identify(inputs: Inputs, size: int) -> Times:
    (gallery, reid, client), files = inputs.served(size), inputs.pictures[-QUERIES:]
    return Times(
        usual(reid.identify, files),
        command("identify", *files, "--gallery", gallery),
        usual(client.identify, files),
    )


def people(inputs: Inputs, size: int) -> Times:
    gallery, reid, client = inputs.served(size)
    return Times(
        usual(reid.gallery.people),
        command("gallery", "list", "--gallery", gallery, "--limit", size),
        usual(client.people),
    )


def rename(inputs: Inputs, size: int) -> Times:
    gallery, reid, client = inputs.served(size)
    who = reid.gallery.people(limit=1)[0].person
    return Times(
        once(reid.gallery.rename, who, "a"),
        command("gallery", "rename", "a", "b", "--gallery", gallery),
        once(client.rename, who, "c"),
    )


def forget(inputs: Inputs, size: int) -> Times:
    gallery, reid, client = inputs.served(size)
    first, second, third = (person.person for person in reid.gallery.people(limit=3))
    return Times(
        once(reid.forget, first),
        command("forget", "--person", second, "--gallery", gallery),
        once(client.forget, third),
    )


def backup(inputs: Inputs, size: int) -> Times:
    gallery, reid, _ = inputs.served(size)
    return Times(
        once(reid.gallery.backup, inputs.new()),
        command("gallery", "backup", inputs.new(), "--gallery", gallery),
    )


def export(inputs: Inputs, size: int) -> Times:
    gallery, reid, _ = inputs.served(size)
    return Times(
        once(reid.gallery.export_to, inputs.new(".jsonl")),
        command("gallery", "export", inputs.new(".jsonl"), "--gallery", gallery),
    )


def import_(inputs: Inputs, size: int) -> Times:
    inputs.served(size).reid.gallery.export_to(file := inputs.new(".jsonl"))
    with Gallery(inputs.new()) as gallery:
        return Times(
            once(gallery.import_from, file),
            command("gallery", "import", file, "--gallery", inputs.new()),
        )


def evaluate(inputs: Inputs, size: int) -> Times:
    data, embedder = inputs.labelled(size), inputs.reid.embedder
    return Times(
        once(lambda: score_model(embedder, None, *read_dataset(data).test_split())),
        command("evaluate", "--data", data),
    )


def calibrate(inputs: Inputs, size: int) -> Times:
    data = inputs.labelled(size)
    return Times(command=command("calibrate", "--data", data, "--out", inputs.new(".onnx")))


def track(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)

    def follow(reid: ReIdentifier) -> None:
        detect = MotDetections(video.detections)
        with MultiCameraTracker(reid) as tracker:
            for frame in read_video(video.path, DEFAULT_FPS):
                xyxy, scores = detect(frame)
                tracker.update("a", frame.picture, xyxy, time=frame.offset, scores=scores)

    import trackers  # noqa: F401 (a running program has loaded it)

    with ReIdentifier(gallery=inputs.new()) as reid:
        python = once(follow, reid)
    outputs = "--gallery", inputs.new(), "--out", inputs.new(".jsonl")
    return Times(python, command("track", *_describing(video), *outputs))


def index_video(inputs: Inputs, size: int) -> Times:
    video = inputs.video(size)
    import trackers  # noqa: F401

    with ReIdentifier(gallery=inputs.new()) as reid:
        python = once(index_recording, reid, video, lambda one: MotDetections(one.detections))
    return Times(python, command("index", *_describing(video), "--gallery", inputs.new()))


def _describing(video: Recording) -> tuple[object, ...]:
    return video.path, "--detections", video.detections, "--time", video.start


def _index(folder: Path, gallery: Path) -> float:
    with ReIdentifier(gallery=gallery) as reid:
        return once(lambda: index_images(reid, [(file, None) for file in find_images(folder)]))


def _filled(inputs: Inputs, size: int) -> Path:
    return inputs.folder(size).with_suffix(".db")


def _indexed(inputs: Inputs, size: int) -> Path:
    """The gallery that `index` filled, or a new one if that was not asked for."""
    if not (gallery := _filled(inputs, size)).exists():
        _index(inputs.folder(size), gallery)
    return gallery


class Feature(NamedTuple):
    title: str
    unit: str
    sizes: tuple[int, int, int]
    run: Callable[[Inputs, int], Times]


FEATURES = {
    "embed": Feature("Embed files", "pictures", PICTURES, embed),
    "boxes": Feature("Embed a 1080p frame", "boxes", FEW, boxes),
    "enroll": Feature("Enrol", "pictures", FEW, enroll),
    "index": Feature("Index crops", "pictures", PICTURES, index),
    "reindex": Feature("Index again, unchanged", "pictures", PICTURES, reindex),
    "reembed": Feature("Re-embed", "pictures", PICTURES, reembed),
    "search": Feature("Search with one picture", "entries", ENTRIES, search),
    "rerank": Feature("The same, filtered and re-ranked", "entries", ENTRIES, rerank),
    "identify": Feature(f"Identify {QUERIES} pictures", "entries", ENTRIES, identify),
    "list": Feature("List all people", "entries", ENTRIES, people),
    "rename": Feature("Rename", "entries", ENTRIES, rename),
    "backup": Feature("Back up", "entries", ENTRIES, backup),
    "export": Feature("Export", "entries", ENTRIES, export),
    "import": Feature("Import", "entries", ENTRIES, import_),
    "forget": Feature("Forget", "entries", ENTRIES, forget),
    "evaluate": Feature("Evaluate", "pictures", LABELLED, evaluate),
    "calibrate": Feature("Calibrate", "pictures", LABELLED, calibrate),
    "track": Feature("Track a video", "s", SECONDS, track),
    "index-video": Feature("Index a video", "s", SECONDS, index_video),
}


def row(inputs: Inputs, feature: Feature) -> dict[str, str]:
    columns = zip(*(feature.run(inputs, size) for size in feature.sizes), strict=True)
    sizes = " / ".join(f"{size:,}" for size in feature.sizes)
    cells = ("" if c[0] is None else " / ".join(map(_milliseconds, c)) for c in columns)
    titles = "Feature", "Small / usual / tenfold", "Python, ms", "Command, ms", "HTTP, ms"
    return dict(zip(titles, (feature.title, f"{sizes} {feature.unit}", *cells), strict=True))


def _milliseconds(seconds: float) -> str:
    """Two figures, which is all that one run supports."""
    return f"{float(f'{1000 * seconds:.2g}'):,g}"


def main() -> None:
    names = [word for word in sys.argv[1:] if word != "--publish"]
    if set(names) - set(FEATURES) or (names and "--publish" in sys.argv):
        raise SystemExit(f"give --publish, or any of {', '.join(FEATURES)}")
    rows = []
    with Inputs() as inputs:
        for name in names or FEATURES:
            rows.append(row(inputs, FEATURES[name]))
            print(*rows[-1].values(), sep="  |  ", file=sys.stderr)
    publish("interfaces", f"{table(rows)}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()

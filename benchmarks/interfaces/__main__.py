"""The table: `python -m benchmarks.interfaces [FEATURE ...]` times all, or those named."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.interfaces import galleries, models, pictures, videos
from benchmarks.interfaces.inputs import ENTRIES, QUERIES, Inputs
from benchmarks.interfaces.timing import Times
from benchmarks.report import arguments, hardware, publish, table

PICTURES, LABELLED, TRAINING = (10, 1_000, 10_000), (100, 1_000, 10_000), (400, 1_200, 12_000)
FEW, SECONDS = (1, 20, 200), (3, 30, 300)


class Feature(NamedTuple):
    title: str
    unit: str
    sizes: tuple[int, int, int]
    run: Callable[[Inputs, int], Times]


FEATURES = {
    "embed": Feature("Embed files", "pictures", PICTURES, pictures.embed),
    "boxes": Feature("Embed a 1080p frame", "boxes", FEW, pictures.boxes),
    "enroll": Feature("Enrol", "pictures", FEW, pictures.enroll),
    "index": Feature("Index crops", "pictures", PICTURES, pictures.index),
    "reindex": Feature("Index again, unchanged", "pictures", PICTURES, pictures.reindex),
    "reembed": Feature("Re-embed", "pictures", PICTURES, pictures.reembed),
    "search": Feature("Search with one picture", "entries", ENTRIES, galleries.search),
    "rerank": Feature("The same, filtered and re-ranked", "entries", ENTRIES, galleries.rerank),
    "identify": Feature(f"Identify {QUERIES} pictures", "entries", ENTRIES, galleries.identify),
    "list": Feature("List all people", "entries", ENTRIES, galleries.people),
    "rename": Feature("Rename", "entries", ENTRIES, galleries.rename),
    "merge": Feature("Merge two people", "entries", ENTRIES, galleries.merge),
    "copy": Feature("A plain copy of the file, to compare", "entries", ENTRIES, galleries.copy),
    "backup": Feature("Back up", "entries", ENTRIES, galleries.backup),
    "export": Feature("Export", "entries", ENTRIES, galleries.export),
    "import": Feature("Import", "entries", ENTRIES, galleries.import_),
    "forget": Feature("Forget", "entries", ENTRIES, galleries.forget),
    "expire": Feature("Expire a fifth", "entries", ENTRIES, galleries.expire),
    "evaluate": Feature("Evaluate", "pictures", LABELLED, pictures.evaluate),
    "calibrate": Feature("Calibrate", "pictures", LABELLED, pictures.calibrate),
    "track": Feature("Track a video", "s", SECONDS, videos.track),
    "index-video": Feature("Index a video", "s", SECONDS, videos.index_video),
    "sightings": Feature("Search with `--all`", "entries", ENTRIES, videos.sightings),
    "visits": Feature("Count visitors", "entries", ENTRIES, videos.visits),
    "report": Feature("Write a report", "entries", (1, 10, 100), videos.report),
    "train": Feature("Train for one epoch", "pictures", TRAINING, models.train),
    "adapt": Feature("Adapt for one epoch", "pictures", TRAINING, models.adapt),
    "export-model": Feature("Export in INT8", "pictures", PICTURES, models.export),
    "import-model": Feature("Import OSNet in INT8", "pictures", PICTURES, models.import_),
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
    names = arguments()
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

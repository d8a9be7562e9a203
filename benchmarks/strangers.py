"""How often `identify` names a stranger on unseen cameras: `python -m benchmarks.strangers`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from benchmarks.accuracy import SPLITS
from benchmarks.report import publish, table
from benchmarks.research_data import listed
from reid_sdk import Gallery, ReIdentifier
from reid_sdk.datasets import Sample, read_dataset
from reid_sdk.model import ModelFile

STRANGERS = 150  # pictures a draw

Side = tuple[np.ndarray, np.ndarray]  # names, embeddings


def embedded(reid: ReIdentifier, samples: Sequence[Sample]) -> Side:
    return np.array([s.person for s in samples]), reid.embed([s.path for s in samples])


def trial(
    model: ModelFile, held: Side, asked: Side, size: int, seed: int, camera: str | None
) -> tuple[float, float]:
    """Percent of strangers named, and of enrolled people found."""
    rng = np.random.default_rng(seed)
    known = rng.choice(np.unique(asked[0]), size, replace=False)
    kept, enrolled = np.isin(held[0], known), np.isin(asked[0], known)
    with Gallery(None, model) as gallery:
        gallery.add(held[0][kept].tolist(), held[1][kept], cameras="enrolment")
        named = gallery.identify(rng.permutation(asked[1][~enrolled])[:STRANGERS], camera=camera)
        found = gallery.identify(asked[1][enrolled], camera=camera)
    right = [bool(m and m.name == name) for m, name in zip(found, asked[0][enrolled], strict=True)]
    return 100 * np.mean([match is not None for match in named]), 100 * np.mean(right)


def site_rows(model: ModelFile, title: str, asked: Side, held: Side) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    kept = (
        np.unique(asked[0], return_index=True)[1]
        if len(set(held[0])) == len(held[0])
        else slice(None)
    )
    same_camera = asked[0][kept], asked[1][kept]
    for size, draws in ((1, 60), (3, 30), (9, 30), (len(set(asked[0])) // 2, 8)):
        given, without, same = (
            np.mean([trial(model, side, asked, size, n, camera) for n in range(draws)], axis=0)
            for side, camera in ((held, "other"), (held, None), (same_camera, None))
        )
        rows.append(
            {
                "Site": title,
                "Enrolled": size,
                "With `camera=`": "{:.1f} / {:.1f}".format(*given),
                "Without": "{:.1f} / {:.1f}".format(*without),
                "Strangers on the enrolling camera": f"{same[0]:.1f}",
            }
        )
    return rows


def main() -> None:
    reid, rows = ReIdentifier(), []
    for split in ("ward", "viper"):
        asked, held = (embedded(reid, side) for side in read_dataset(listed(split)).test_split())
        rows += site_rows(reid.gallery.model, SPLITS[split], asked, held)
        first = np.unique(held[0], return_index=True)[1]
        if len(first) < len(held[0]):
            title, one_each = f"{SPLITS[split]}, one picture each", (held[0][first], held[1][first])
            rows += site_rows(reid.gallery.model, title, asked, one_each)
    publish("strangers", table(rows))


if __name__ == "__main__":
    main()

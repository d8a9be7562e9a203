"""`search --all` and `calibrate` on footage: `python -m benchmarks.site_matching [MODEL]`.

Each scene is indexed with the default settings, and the queries are cut at its true boxes.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks.report import arguments, publish, table
from benchmarks.scenes import SCENES
from benchmarks.truth import Truth
from reid_sdk import Gallery, ReIdentifier
from reid_sdk.calibrating import calibrate_site
from reid_sdk.calibrating.footage import people_in_footage
from reid_sdk.gallery import NewEntry
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.matching import person_verdicts
from reid_sdk.video.recordings import Recording

QUERIES = 200


def search_all(gallery: Gallery, truth: Truth) -> dict[str, str]:
    """Each crop is also looked for in a copy of the gallery from which its person is gone."""
    entries, embedded = gallery.entries(), np.flatnonzero(truth.vectors.any(axis=1))
    shown = {entry.entry: truth.person_of(gallery, entry) for entry in entries}
    others = {person: _without(gallery, shown, person) for person in set(truth.people)}
    right, rows = [], []
    for at in np.random.default_rng(0).permutation(embedded)[:QUERIES]:
        person, covered = truth.people[at], np.zeros(len(truth.people), bool)
        found = gallery.sightings(truth.vectors[at])
        for match in found.matches:
            right.append(shown[match.entry] == person)
            covered |= truth.during(match) & right[-1]
        wrong = others[person].sightings(truth.vectors[at]).matches
        share = covered[truth.people == person].mean()
        offered = not share and any(shown[match.entry] == person for match in found.near[:1])
        rows.append((share, offered, bool(wrong)))
    titles = "Precision", "Time in view found", "Missed, but first under the bar", "FPIR"
    shares = np.mean(right), *np.mean(rows, axis=0)
    return {title: f"{100 * share:.0f}" for title, share in zip(titles, shares, strict=True)}


def _without(gallery: Gallery, shown: dict[int, float | None], person: float) -> Gallery:
    """Any ID that holds an appearance of `person` goes whole."""
    entries, groups = gallery.entries(), defaultdict(list)
    own = {entry.person for entry in entries if shown[entry.entry] == person}
    for one in (entry for entry in entries if entry.person and entry.person not in own):
        pooling = {
            "crops": one.crops,
            "agreement": one.agreement,
            "views": gallery.views(one.entry),
        }
        groups[one.person].append(
            NewEntry(gallery.vectors([one.entry])[0], kind="indexed", **pooling)
        )
    (copy := Gallery(None, gallery.model)).write_people([*groups.values()])
    return copy


def calibrating(reid: ReIdentifier, truth: Truth) -> dict[str, str]:
    before, trial = reid.gallery.model, truth.trials()[-1]
    after = calibrate_site(before, people_in_footage(reid, reid.gallery), embedder=reid.embedder)
    results = [trial.run(model, (1, 4)) for model in (before, after.model)]
    return {
        f"{title}, {size} enrolled": " → ".join(f"{one[size].rates()[at]:.1f}" for one in results)
        for size in results[0]
        for at, title in enumerate(("FPIR", "TPIR"))
    }


def scene_rows(scene: str, model: str) -> Iterator[dict[str, str]]:
    with ReIdentifier(model) as reid:
        for name, camera in (cameras := SCENES[scene]()).items():
            index_recording(reid, Recording(camera.path, name), IndexOptions())
        truth = Truth.read(reid, cameras)
        if "--select" in sys.argv:
            for tail in (1.55, 1.6, 1.65, 1.7, 1.75):
                with patch.object(person_verdicts, "VIEW_TAIL", tail):
                    print(scene, tail, search_all(reid.gallery, truth))
        yield {"Scene": scene} | search_all(reid.gallery, truth)
        yield {"Scene": scene} | calibrating(reid, truth)


def main() -> None:
    model = next(iter(arguments()), "default")
    rows = zip(*(scene_rows(scene, model) for scene in ("Terrace", "PETS09")), strict=True)
    for name, own in zip(("search-all", "calibrated"), rows, strict=True):
        publish(name, table(own))


if __name__ == "__main__":
    main()

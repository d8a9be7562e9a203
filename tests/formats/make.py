"""Writes a folder of fixtures in the formats of the code that runs it.

    python -m tests.formats.make tests/formats/NUMBER [EARLIER]

With an EARLIER folder, whose model file and checkpoint are of today's formats still, it writes only
a gallery of that model: as a SQLite file, as a dump of PostgreSQL, and as an export.

A folder is never made again: it stands for the files that users have. A new format gets a new one.
"""

import hashlib
import json
import sys
import tempfile
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pydantic_core import to_jsonable_python

from export.onnx import export_checkpoint
from reid_sdk import Filter, ReIdentifier
from reid_sdk.gallery import NewEntry, Source, local_index, reads
from reid_sdk.images import Size, encode_jpeg
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from tests.postgres import Postgres, find_postgres
from tests.support import write_market
from training.engine.recipe import load_recipe
from training.pipeline import train

RECIPE = [
    'network={kind="stripes",height=32,width=16,blocks=[0],expansion=16,dimension=24}',
    *("start=random", "epochs=2", "precision=fp32", "validation_share=0.4", "discriminants=false"),
    *("method.people=4", "method.pictures=2", 'terms="Drawn figures: no terms."'),
]
WHEN = datetime(2026, 5, 1, 14, 30, 0, 250_000, timezone(timedelta(hours=2)))
PHOTO = Source("/photos/café.jpg", 4_096, 10**18, fingerprint="0a" * 16)
FILM = Source("/films/yard.mp4", 2**33, 7, 90.5, "detr at 5 fps", "0b" * 16, 12.5)
POOLED = np.array([[12.5, 10, 20.5, 74, 148, 1], [13.25, 14, 20, 78, 150, 0.5]])
SEARCHES = {
    "plain": {},
    "re-ranked": {"rerank": True},
    "filtered": {"where": Filter(cameras=["hall", "yard"], since=WHEN)},
}


def write_data(folder):
    return write_market(folder / "drawn", train=40, test=0)


def contents(gallery):
    """All that a gallery holds, as JSON values."""
    entries = gallery.entries()
    ids = [entry.entry for entry in entries]
    expiring = Filter(expires_until=max(entry.added for entry in entries) + timedelta(days=2))
    sources = gallery.sources([PHOTO.path, FILM.path])
    return to_jsonable_python(
        {
            "people": gallery.people(),
            "entries": entries,
            "cameras": gallery.cameras(),
            "sources": {path: source[:4] for path, source in sources.items()},
            "versions": {path: source[4:] for path, source in sources.items()},
            "paths": [gallery.path(entry).tolist() for entry in ids],
            "pooled": [gallery.pooled(entry).tolist() for entry in ids],
            "views": [gallery.views(entry).tolist() for entry in ids],
            "expiring": [entry.entry for entry in gallery.entries(expiring)],
            "vectors": [_digest(row.tobytes()) for row in gallery.vectors(ids)],
            "thumbnails": [_digest(gallery.thumbnail(entry)) for entry in ids],
            "crops": [_digest(crop) for crop in map(kept_crops(gallery).get, ids)],
        }
    )


def kept_crops(gallery):
    ids = [entry.entry for entry in gallery.entries()]
    with gallery.connection.reading() as (session, _):
        return reads.blobs(session, "pictures", "crop", ids)


def _digest(data):
    return data and hashlib.sha256(data).hexdigest()[:12]


def _fill(reid):
    def figure(person, camera=0):
        return draw_figure(person, camera, size=Size(32, 16))

    def entry(person, kind, camera, **fields):
        vector, thumbnail = reid.embed(figure(person))[0], encode_jpeg(figure(person))
        return NewEntry(vector, kind=kind, camera=camera, thumbnail=thumbnail, **fields)

    for person in range(14):
        reid.enroll(f"figure {person}", figure(person), camera="door", time=WHEN.timestamp() - 60)
    reid.enroll("Zoë 李", [figure(20), figure(20, 1)], camera="hall", time=WHEN)
    reid.enroll("no pictures", figure(21), keep_pictures=False)
    place = {"source": FILM.path, "offset": 12.5, "box": (10, 20.5, 74, 148), "time": WHEN}
    place |= {"first": 11, "last": 14.5, "crops": 2, "quality": 0.75, "agreement": 0.9}
    place |= {"path": POOLED[:, :5], "pooled": POOLED, "views": reid.embed(figure(23)) / 2}
    reid.gallery.write([entry(22, "indexed", None, source=PHOTO.path, digest="0c" * 16)], [PHOTO])
    reid.gallery.write_people([[entry(23, "indexed", "yard", **place)]], [FILM])
    reid.gallery.new_people([entry(24, "tracked", "yard", time=WHEN, keep=86_400)])
    reid.forget(reid.enroll("forgotten", figure(25)))  # whose IDs may never come back


def _write_model(out):
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        train(load_recipe("default", RECIPE), [write_data(Path(folder))], run, "cpu")
        (out / "last.pt").write_bytes((run / "last.pt").read_bytes())
    model, _ = export_checkpoint(out / "last.pt", "tiny")
    model.save(out / "model.onnx")


def main(out, earlier=None):
    out.mkdir()
    if earlier is None:
        _write_model(out)
    model = ModelFile.load((earlier or out) / "model.onnx")
    # With the codes that a gallery of over 50,000 entries has.
    with (
        patch.object(local_index, "EXACT_UP_TO", 16),
        ReIdentifier(model, device="cpu", gallery=out / "gallery.db") as reid,
    ):
        _fill(reid)
        reid.gallery.export_to(out / "gallery.jsonl")
        with closing(Postgres(find_postgres())) as server:
            reid.gallery.backup(url := server.new_database())
            (out / "gallery.sql").write_bytes(server.dump(url))
        query = reid.embed(draw_figure(20, shot=1))[0].tolist()
        found = {name: reid.gallery.search(query, 5, **how)[0] for name, how in SEARCHES.items()}
        expected = {
            "manifest": model.manifest.model_dump(mode="json"),
            "gallery": contents(reid.gallery),
            "query": query,
            "searches": {name: [[m.entry, m.score] for m in row] for name, row in found.items()},
        }
    if earlier:  # as its file has it, and not as it is read today
        expected["manifest"] = json.loads((earlier / "expected.json").read_bytes())["manifest"]
    (out / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

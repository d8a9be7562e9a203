"""The features whose work grows with the gallery."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from benchmarks.interfaces.inputs import QUERIES, Inputs
from benchmarks.interfaces.timing import Times, command, once, usual
from reid_sdk import Filter, Gallery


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


def merge(inputs: Inputs, size: int) -> Times:
    path = _copy(inputs, size)
    with Gallery(path) as gallery:
        first, second, third = (person.person for person in gallery.people(limit=3))
        python = once(gallery.merge, second, first)
    return Times(
        python, command("gallery", "merge", f"id:{third}", f"id:{first}", "--gallery", path)
    )


def forget(inputs: Inputs, size: int) -> Times:
    gallery, reid, client = inputs.served(size)
    first, second, third = (person.person for person in reid.gallery.people(limit=3))
    return Times(
        once(reid.forget, first),
        command("forget", "--person", second, "--gallery", gallery),
        once(client.forget, third),
    )


def expire(inputs: Inputs, size: int) -> Times:
    with Gallery(_copy(inputs, size)) as gallery:
        python = once(gallery.expire, 0, Filter(kinds=["enrolled"]))
    options = "--kind", "enrolled", "--gallery", _copy(inputs, size)
    return Times(python, command("gallery", "expire", "0s", *options))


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


def copy(inputs: Inputs, size: int) -> Times:
    """No feature, but the least that writing a whole gallery can take on this disk."""
    inputs.served(size)
    return Times(once(_copy, inputs, size))


def _copy(inputs: Inputs, size: int) -> Path:
    shutil.copyfile(inputs.served(size).path, path := inputs.new())
    with path.open("r+b") as file:
        os.fsync(file)
    return path

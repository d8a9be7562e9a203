"""The features whose work grows with the pictures given."""

from __future__ import annotations

from pathlib import Path

from benchmarks.interfaces.inputs import ENTRIES, Inputs
from benchmarks.interfaces.timing import Times, command, once, usual
from reid_sdk import ReIdentifier
from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation.models import score_model
from reid_sdk.evaluation.timing import drawn_frame
from reid_sdk.images import find_images
from reid_sdk.indexing import index_images
from reid_sdk.reembedding import reembed as reembed_gallery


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


def evaluate(inputs: Inputs, size: int) -> Times:
    data, embedder = inputs.labelled(size), inputs.reid.embedder
    return Times(
        once(lambda: score_model(embedder, None, *read_dataset(data).test_split())),
        command("evaluate", "--data", data),
    )


def calibrate(inputs: Inputs, size: int) -> Times:
    data = inputs.labelled(size)
    return Times(command=command("calibrate", "--data", data, "--out", inputs.new(".onnx")))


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

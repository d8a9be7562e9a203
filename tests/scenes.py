"""Scenes of people in coloured bands, and a model that tells them apart with no training."""

from functools import cache

import av
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from reid_sdk.datasets import Sample
from reid_sdk.matching.calibration import DomainScores, fit_calibration
from reid_sdk.matching.nearest import cosine
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Manifest

HEIGHT, WIDTH, TALL, WIDE, BANDS = 240, 480, 64, 32, 16
NOBODY = np.empty((0, 4))


def crop(person):
    bands = np.random.default_rng(person).choice([30, 225], (BANDS, 1, 3)).astype(np.uint8)
    return bands.repeat(TALL // BANDS, axis=0).repeat(WIDE, axis=1)


def scene(*people):
    """A frame and its boxes, from (person, left) or (person, left, top). The last is in front."""
    frame, boxes = np.full((HEIGHT, WIDTH, 3), 128, np.uint8), []
    for person, left, *rest in people:
        top = rest[0] if rest else 80
        frame[top : top + TALL, left : left + WIDE] = crop(person)
        boxes.append((left, top, left + WIDE, top + TALL))
    return frame, np.array(boxes, np.float32).reshape(-1, 4)


def walk(tracker, camera, start, *people, frames=5, **options):
    """Show (person, left) walking right at five frames a second. Return the last frame's IDs."""
    for at in range(frames):
        moved = scene(*((person, left + 2 * at) for person, left in people))
        ids = tracker.update(camera, *moved, time=start + at / 5, **options)
    return ids.tolist()


@cache
def band_model():
    """Each band's mean colour, calibrated as any model is."""
    band = [TALL // BANDS, WIDE]
    nodes = [
        helper.make_node("AveragePool", ["x"], ["means"], kernel_shape=band, strides=band),
        helper.make_node("Flatten", ["means"], ["flat"]),
        helper.make_node("Sub", ["flat", "half"], ["centred"]),
        helper.make_node("LpNormalization", ["centred"], ["y"]),
    ]
    half = numpy_helper.from_array(np.float32(0.5), "half")
    graph = onnx_model(nodes, ["N", 3, TALL, WIDE], ["N", 3 * BANDS], [half])
    people = np.arange(1000, 1300).repeat(2)
    vectors = np.array([crop(p)[:: band[0], 0].ravel() / 255 - 0.5 for p in people], np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    site = DomainScores.score(
        cosine(vectors, vectors), [Sample(None, str(p), None) for p in people]
    )
    manifest = Manifest(
        name="bands",
        method="bands",
        height=TALL,
        width=WIDE,
        dimension=3 * BANDS,
        precision="fp32",
        space="bands",
        calibration=fit_calibration([site]),
    )
    return ModelFile.assemble(graph, manifest, "bands")


def onnx_model(nodes, takes, gives, constants):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, takes)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, gives)
    graph = helper.make_graph(nodes, "test", [x], [y], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_video(path, pictures, rate=10, rotation=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast", "crf": "16", "g": "20", "bf": "2"}
        stream = container.add_stream("h264", rate, options)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())
    return path


def film(path, seconds, *visits):
    """A video at 10 frames a second of (person, start, end, top), with MOT detections beside it."""
    pictures, lines = [], []
    for at in range(seconds * 10):
        present = [(p, 20 + 2 * (at - 10 * a), top) for p, a, b, top in visits if a <= at / 10 < b]
        picture, boxes = scene(*present)
        pictures.append(picture)
        lines += [f"{at + 1},-1,{x},{y},{WIDE},{TALL},0.9,-1,-1,-1\n" for x, y, _, _ in boxes]
    write_video(path, pictures)
    path.with_suffix(".det").write_text("".join(lines))
    return path

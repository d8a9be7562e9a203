"""The files that the docs' examples take for granted, all drawn."""

import shutil

import cv2
import numpy as np
import onnx
import openvino as ov

from benchmarks.engines import untrained
from reid_sdk import ReIdentifier
from reid_sdk.images import Size, find_images
from reid_sdk.images.figures import draw_figure
from reid_sdk.indexing import index_images
from reid_sdk.video.detectors.base import Detections
from tests.export.test_foreign import foreign, intel_network
from tests.scenes import write_video
from tests.small_models import small_model
from tests.support import write_figure, write_market
from tests.training import tiny

ANA, FIGURE, FRAME = 20, Size(120, 60), (240, 480, 3)
LABELLED = ("labelled", "market1501", "cuhk03-np", "people", "test-people")
UNLABELLED = ("crops", "new-cameras")


def write_workspace(root):
    sets = root / ".drawn"
    write_market(sets / "labelled", train=24)
    for person, camera, shot in np.ndindex(24, 2, 3):
        path = sets / "unlabelled" / ("door", "yard")[camera] / f"{person}-{shot}.jpg"
        write_figure(path, person, camera, shot)
    for kind, names in ("labelled", LABELLED), ("unlabelled", UNLABELLED):
        for name in names:
            (root / name).symlink_to(sets / kind)
    for shot, name in enumerate(["ana-1.jpg", "ana-2.jpg", "someone.jpg", "query.jpg"]):
        write_figure(root / name, ANA, shot=shot)
    cv2.imwrite(str(root / "street.jpg"), _scene((1, 40), (ANA, 200)))
    shutil.copytree(sets / "unlabelled", root / "footage")
    for camera, other in ("door", 1), ("yard", 2):
        frames = [_scene((ANA, 20 + 3 * at), (other, 300 + 2 * at)) for at in range(20)]
        write_video(root / f"footage/monday/{camera}.mp4", frames)
        truth = [(at + 1, ANA, 20 + 3 * at, 60, *FIGURE[::-1]) for at in range(20)]
        truth += [(at + 1, other, 300 + 2 * at, 60, *FIGURE[::-1]) for at in range(20)]
        np.savetxt(root / f"{camera}-gt.txt", truth, "%d", ",")
        (root / f"{camera}.mp4").symlink_to(root / f"footage/monday/{camera}.mp4")
    (root / "run").mkdir()
    untrained("default", tiny.overrides("default")).save(root / "run/best.pt")
    onnx.save(foreign(), root / "osnet_x0_25_msmt17.onnx")
    ov.save_model(intel_network(), root / "person-reidentification-retail-0288.xml")
    small_model().save(root / "gs.onnx")  # it has a matcher
    with ReIdentifier(root / "gs.onnx", gallery=root / "g.db") as reid:
        index_images(reid, [(file, None) for file in find_images(root / "crops")])
    return root


def find_figures(frame):
    """Stands in for the detectors, which need a download and were not trained on drawings."""
    lit = (frame.picture.max(axis=2) > 30).astype(np.uint8)
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = [(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, outlines) if h > 50]
    return Detections(np.reshape(boxes, (-1, 4)).astype(float), np.full(len(boxes), 0.9))


def _scene(*people):
    frame = np.zeros(FRAME, np.uint8)
    for person, left in people:
        place = np.s_[60 : 60 + FIGURE.height, left : left + FIGURE.width]
        frame[place] = draw_figure(person, shot=left, size=FIGURE)
    return frame

"""Our ONNX file in Ultralytics' tracker: python examples/with_ultralytics.py VIDEO YOLO_MODEL

Ultralytics is AGPL, and you install it yourself.
"""

import sys
import tempfile
from pathlib import Path

import yaml
from ultralytics import YOLO
from ultralytics.utils import ROOT

from reid_sdk.model import ModelFile

with tempfile.TemporaryDirectory() as folder:
    model, tracker = Path(folder, "reid.onnx"), Path(folder, "tracker.yaml")
    ModelFile.load("default-fp16").save(model)
    settings = yaml.safe_load((ROOT / "cfg/trackers/botsort.yaml").read_text(encoding="utf-8"))
    tracker.write_text(yaml.safe_dump(settings | {"with_reid": True, "model": str(model)}))
    results = YOLO(sys.argv[2]).track(sys.argv[1], tracker=str(tracker), classes=[0], stream=True)
    for number, result in enumerate(results, 1):
        print(number, [] if result.boxes.id is None else result.boxes.id.int().tolist())

"""The detectors that have names, and where their makers publish them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from reid_sdk.errors import ModelError
from reid_sdk.model import open_model_zoo
from reid_sdk.model.download import HubFile, Published, Remote, Source
from reid_sdk.video.detectors.base import Detector

MEGVII = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0"
YOLOX_NANO = Remote(
    f"{MEGVII}/yolox_nano.onnx",
    3_659_407,
    "sha256:c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
)
YOLOX_S = Remote(
    f"{MEGVII}/yolox_s.onnx",
    35_858_002,
    "sha256:c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
)
YOLOX_S_FIGURES = "COCO mAP 40.5, 26.8 GFLOPs"


@dataclass(frozen=True)
class NamedDetector:
    source: Source
    about: str
    makers_figures: str
    terms: str = "Apache-2.0"

    def __call__(self, device: str) -> Detector:
        path = self.source.fetch()
        if path.suffix == ".safetensors":
            from reid_sdk.video.detectors.detr import Detr

            return Detr(path, device)
        return open_file(path, device)


def open_file(path: Path, device: str) -> Detector:
    """Each family's module is imported only when it is needed."""
    if path.suffix.lower() in (".pt", ".pth", ".engine"):
        raise ModelError(f"{path}: export it to ONNX with its own toolkit first")
    if path.suffix.lower() == ".xml":
        from reid_sdk.video.detectors.ssd import Ssd

        return Ssd(path, device)
    from reid_sdk.video.detectors.yolo import Yolo

    return Yolo(path, device)


def _intel(network: str) -> Source:
    return open_model_zoo.published(f"person-detection-{network}")


NAMED = {
    "intel-0013": NamedDetector(_intel("retail-0013"), "544x320", "AP 88.6, 2.3 GFLOPs"),
    "intel-0200": NamedDetector(_intel("0200"), "256x256, the fastest", "mAP 24.0, 0.8 GFLOPs"),
    "intel-0201": NamedDetector(_intel("0201"), "384x384", "mAP 29.8, 1.8 GFLOPs"),
    "intel-0202": NamedDetector(
        _intel("0202"), "512x512, for small people", "mAP 32.2, 3.1 GFLOPs"
    ),
    "yolox-nano": NamedDetector(Published([(YOLOX_NANO,)]), "416x416", "COCO mAP 25.8, 1.1 GFLOPs"),
    "yolox-s": NamedDetector(Published([(YOLOX_S,)]), "640x640, for a GPU", YOLOX_S_FIGURES),
    "yolox": NamedDetector(
        HubFile(
            "opencv/object_detection_yolox", "object_detection_yolox_2022nov.onnx", YOLOX_S.size
        ),
        "yolox-s, from the hub",
        YOLOX_S_FIGURES,
    ),
    "detr": NamedDetector(
        HubFile("facebook/detr-resnet-50", "model.safetensors", 166_587_896),
        "about 800x600, for small people",
        "COCO mAP 42.0",
    ),
}

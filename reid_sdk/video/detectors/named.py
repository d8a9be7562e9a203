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


@dataclass(frozen=True)
class NamedDetector:
    source: Source
    about: str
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


def _intel(network: str, about: str) -> NamedDetector:
    return NamedDetector(open_model_zoo.published(f"person-detection-{network}"), about)


NAMED = {
    "intel-0013": _intel("retail-0013", "544x320, for people over a tenth of the frame tall"),
    "intel-0200": _intel("0200", "256x256, the fastest"),
    "intel-0201": _intel("0201", "intel-0200 at 384x384"),
    "intel-0202": _intel("0202", "intel-0200 at 512x512, for small or distant people"),
    "yolox-nano": NamedDetector(Published([(YOLOX_NANO,)]), "416x416"),
    "yolox-s": NamedDetector(Published([(YOLOX_S,)]), "640x640, for a GPU"),
    "yolox": NamedDetector(
        HubFile(
            "opencv/object_detection_yolox", "object_detection_yolox_2022nov.onnx", YOLOX_S.size
        ),
        "yolox-s, from the Hugging Face hub",
    ),
    "detr": NamedDetector(
        HubFile("facebook/detr-resnet-50", "model.safetensors", 166_587_896),
        "800x600, slow, for small people and crowds",
    ),
}

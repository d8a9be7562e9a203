"""The input preprocessing of other toolkits' models."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from reid_sdk.images.resize import IMAGENET_MEAN, IMAGENET_STD

type Channels = tuple[float, float, float]
PresetName = Literal["torchreid", "fastreid", "tao", "intel"]


class Preprocessing(NamedTuple):
    """A model takes (x - mean) / std, for x in 0-1, with all three in its own channel order."""

    order: Literal["rgb", "bgr"]
    mean: Channels
    std: Channels

    def prepare(self, crops: np.ndarray) -> np.ndarray:
        """From (N, H, W, 3) uint8 BGR, as the model's own toolkit would."""
        x = (crops[..., ::-1] if self.order == "rgb" else crops) / 255
        return np.ascontiguousarray(((x - self.mean) / self.std).transpose(0, 3, 1, 2), np.float32)


_RAW = (0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)  # 0-255, normalised inside the model

PRESETS: dict[PresetName, Preprocessing] = {
    "torchreid": Preprocessing("rgb", IMAGENET_MEAN, IMAGENET_STD),
    "fastreid": Preprocessing("rgb", *_RAW),
    "tao": Preprocessing("rgb", IMAGENET_MEAN, (0.226, 0.226, 0.226)),
    "intel": Preprocessing("bgr", *_RAW),
}
TAO_SWIN = Preprocessing("rgb", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

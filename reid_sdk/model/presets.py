"""How other toolkits' models want their pixels."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

Channels: TypeAlias = tuple[float, float, float]
PresetName: TypeAlias = Literal["torchreid", "fastreid", "tao", "intel"]


class Pixels(NamedTuple):
    """A model takes (x - mean) / std, for x in 0-1, with all three in its own channel order."""

    order: Literal["rgb", "bgr"]
    mean: Channels
    std: Channels

    def prepare(self, crops: np.ndarray) -> np.ndarray:
        """From (N, H, W, 3) uint8 BGR, as the model's own toolkit would."""
        x = (crops[..., ::-1] if self.order == "rgb" else crops) / 255
        return np.ascontiguousarray(((x - self.mean) / self.std).transpose(0, 3, 1, 2), np.float32)


_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_RAW = (0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)  # 0-255, normalised inside the model

PRESETS: dict[PresetName, Pixels] = {
    "torchreid": Pixels("rgb", _IMAGENET_MEAN, (0.229, 0.224, 0.225)),
    "fastreid": Pixels("rgb", *_RAW),
    "tao": Pixels("rgb", _IMAGENET_MEAN, (0.226, 0.226, 0.226)),
    "intel": Pixels("bgr", *_RAW),
}
